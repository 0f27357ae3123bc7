#!/usr/bin/env bash
# Measures each figure of docs/performance.md beside its peer or ideal. All of them take about half an hour.
# usage: scripts/bench.sh [throughput|scale|latency|idle|large|inputs|wide|commands|start|context|prompt|rows|curve|logs|audit|views|analyses|build]...
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need 'command -v parallel:parallel' 'command -v tsp:task-spooler' 'command -v openssl:openssl' 'type -P time:time' 'command -v make:make' \
  'command -v Rscript:r-base-core' '/usr/bin/python3 -c "import statsmodels":python3-statsmodels'
cd "$repo"
build_for_users --quiet --workspace --bins
echo "$(nproc) cores of$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2), $(uname -sr), $(df --output=fstype "${TMPDIR:-/tmp}" | tail -n 1)"
exec "$DAWNBOARD_BIN/bench" "$@"
