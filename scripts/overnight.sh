#!/usr/bin/env bash
# A night in a few seconds: two teammates, a failure that is retried, a decision, and the morning after.
# usage: scripts/overnight.sh [FOLDER]
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
forget_models
use_programs
enter_project "${1:-}"

for name in night-1 night-2; do
  mkdir -p .team/$name && echo "Runs what it is given." >.team/$name/identity.md
done
cat >tasks.jsonl <<'TASKS'
{"id": "fetch", "run": "[ $DAWNBOARD_ATTEMPT -gt 1 ] && seq 100 >data.txt", "outputs": ["data.txt"], "max_attempts": 3}
{"id": "count", "run": "echo \"{\\\"rows\\\": $(wc -l <data.txt)}\"", "inputs": ["data.txt"], "blocked_by": ["fetch"], "table": "results.csv"}
{"id": "cutoff", "title": "How many rows should be kept?", "owner_pool": "user"}
{"id": "trim", "run": "head -n \"$DAWNBOARD_ANSWER\" data.txt | wc -l", "blocked_by": ["count", "cutoff"]}
TASKS

step "Before bed"
orchestrator task add tasks.jsonl
orchestrator check
orchestrator team start
orchestrator wait >/dev/null

step "In the morning"
orchestrator report

step "The answer releases what waited for it"
orchestrator task answer cutoff 40
orchestrator wait >/dev/null
orchestrator task list
