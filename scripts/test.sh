#!/usr/bin/env bash
# Runs every test that needs no real model, after installing what they need. Arguments go to `cargo test`.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_compilers
"$repo/scripts/test-tools.sh"
cd "$repo"
DAWNBOARD_TOOLS=$tools exec cargo test --workspace --locked "$@"
