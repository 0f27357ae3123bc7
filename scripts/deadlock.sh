#!/usr/bin/env bash
# A cycle, dropped in by hand: it is named, other work goes on, and mending it needs no restart.
# usage: scripts/deadlock.sh [FOLDER]
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
forget_models
use_programs
enter_project "${1:-}"

mkdir -p .tasks .team/runner && echo "Runs what it is given." >.team/runner/identity.md
echo '{"run": "echo clean", "blocked_by": ["merge"]}' >.tasks/pending-clean.json
echo '{"run": "echo merge", "blocked_by": ["clean"]}' >.tasks/pending-merge.json
echo '{"run": "echo unrelated"}' >.tasks/pending-unrelated.json

step "Two tasks wait for each other"
orchestrator team start
orchestrator wait || echo "wait exited with $?, which means deadlock"

step "Take out one link, and the same teammate goes on"
echo '{"run": "echo clean"}' >.tasks/pending-clean.json
orchestrator wait
