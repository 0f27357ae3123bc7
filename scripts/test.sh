#!/usr/bin/env bash
# Runs every test that needs no real model. Arguments go to `cargo test`.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

command -v bwrap >/dev/null || die "the sandbox's tests need bubblewrap; install it with your package manager"
"$repo/scripts/test-tools.sh"
cd "$repo"
DAWNBOARD_TOOLS=$tools exec cargo test --workspace --locked "$@"
