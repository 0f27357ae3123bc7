#!/usr/bin/env bash
# A fan-out outside statistics: one review for each script in this repository.
# usage: scripts/fanout.sh [--agents] [FOLDER]
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

how=(--set 'run=bash measure.sh {{file}}' --set 'report=lines,longest,todos')
if [[ ${1:-} == --agents ]]; then
  how=(--set 'description=Review {{file}}. Count its lines with wc, and rate its risk of bugs from 1 to 5.'
    --set 'report=lines,risk' --set unverified=risk --set 'tools=bash,read_file')
  shift
else
  forget_models
fi
use_programs
enter_project "${1:-}"
cp "$repo"/examples/code-review/measure.sh .
mkdir src && cp "$repo"/scripts/*.sh src/

{ echo file && ls src/*; } >files.csv
orchestrator fanout files.csv --set 'title={{file}}' --set 'inputs={{file}}' --set table=reviews.csv "${how[@]}" >/dev/null
orchestrator table reviews.csv --fanout last --transpose
