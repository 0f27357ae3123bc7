#!/usr/bin/env bash
# 12 teammates over 5,000 tasks, through at least 1,000 kills, 200 stops and 200 editor saves.
# --no-purge switches off the board's purge, to show that the storm can fail; only a debug build has that switch.
# usage: scripts/storm.sh [--no-purge] [--jobs=N] [SEED]
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

[[ " $* " == *" --no-purge "* ]] || profile=release
cd "$repo"
cargo build --quiet --locked --profile $profile --workspace --bins
exec "$target/${profile/dev/debug}/storm" "$@"
