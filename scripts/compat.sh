#!/usr/bin/env bash
# Checks the promise to users: programs written against the release still build, and its flags and JSON fields remain.
# The first run builds cargo-semver-checks, outside the checkout. It needs the repository's history.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

release=f15eddf
version=0.51.0
checker=$tools/semver-checks-$version/bin/cargo-semver-checks
cd "$repo"
if [[ ! -x $checker ]]; then
  step "Installing cargo-semver-checks $version in $tools"
  cargo install --quiet --locked --debug --root "$tools/semver-checks-$version" cargo-semver-checks@$version
fi

step "The libraries, against $release"
"$checker" semver-checks --baseline-rev $release --release-type minor -p task-core -p board-core -p subagent -p teammate

step "Flags, JSON fields and stored projects"
cargo test --quiet --locked --workspace --test all -- released:: format_1
