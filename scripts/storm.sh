#!/usr/bin/env bash
# 12 teammates over 5,000 tasks, through at least 1,000 kills, 200 stops and 200 editor saves.
# --no-purge switches off the board's purge, to show that the storm can fail; only a debug build has that switch.
# --overlay or --copy runs the other storm: 1,000 kills of teammates that land from that kind of view, and of `task undo`.
# usage: scripts/storm.sh [--overlay|--copy] [--no-purge] [--jobs=N] [--tasks=N] [SEED]
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

[[ " $* " == *" --no-purge "* ]] || profile=release
cd "$repo"
cargo build --quiet --locked --profile $profile --workspace --bins
exec "$target/${profile/dev/debug}/storm" "$@"
