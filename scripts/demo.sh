#!/usr/bin/env bash
# Runs both workflows on the wage panel, in a new folder, and prints the tables and the report.
# usage: scripts/demo.sh [--agents] [FOLDER]
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

agents=false
if [[ ${1:-} == --agents ]]; then
  agents=true
  shift
fi
[[ ${1:-} != -* ]] || die "usage: scripts/demo.sh [--agents] [FOLDER]"
need 'command -v python3:python3'
use_programs
enter_project "${1:-}"
rm dawnboard.toml
orchestrator -C . init --example >/dev/null 2>&1

tasks=tasks.csv
wording=()
if $agents; then
  step "The configured model does each regression, from a description in words"
  # The command is the last column.
  tasks="tasks-in-words.csv"
  sed 's/,[^,]*$//' tasks.csv >$tasks
  wording=(--set 'description=Regress {{outcome}} on {{regressor}} with estimate.py. Use the controls below, and keep the subset below if there is one.')
  orchestrator task add $tasks --update "${wording[@]}" >/dev/null
  orchestrator check
else
  step 'No model is used: each task is a "run" command. With a model set, --agents gives it the same work in words'
  forget_models
fi

status=0
step "Subagents: table A by fan-out, one process a regression"
grep -E '^(id|A[0-9]),' $tasks | sed 's|results/table-A.csv|results/fanout-A.csv|' >fanout-A.csv
orchestrator fanout fanout-A.csv ${wording[@]+"${wording[@]}"} >/dev/null || status=$?
orchestrator table results/fanout-A.csv --fanout last

step "Subagents: 36 specifications for a curve"
orchestrator fanout --each outcome=lwage,lwage_w --each 'controls=expersq,expersq married,expersq married lhours' \
  --each 'subset=,year <= 1984,year >= 1983,educ <= 12,hours >= 2000,(black == 1) | (hisp == 1)' \
  --set table=results/curve.csv --set inputs=wage_panel.csv \
  --set 'run=python3 estimate.py {{outcome}} union --controls {{controls}} --keep {{subset}}' >/dev/null || status=$?

step "Teammates: all 18 through the board"
orchestrator team start
orchestrator wait >/dev/null || status=$?
for table in A B C; do
  step "results/table-$table.csv"
  orchestrator table results/table-$table.csv
done

step "The morning report"
orchestrator report --html report.html 2>/dev/null
echo
echo "Everything is in $project; report.html has the plots and the evidence, and paper/ the saved tables and curve."
exit $status
