#!/usr/bin/env bash
# Writes an archive of the programs, completions, man pages and docs, and prints its path. A wheel for pip lies beside it.
# usage: scripts/package.sh [FOLDER]    (default: dist/)
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

out=${1:-$repo/dist}
[[ -n ${DAWNBOARD_BIN:-} ]] || build_for_users --bins
use_programs
name=dawnboard-$(orchestrator --version | cut -d' ' -f2)-$(uname -sm | tr 'A-Z ' 'a-z-')
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
DAWNBOARD_BIN=$DAWNBOARD_BIN "$repo/scripts/install.sh" "$stage/$name" >/dev/null
cp -R "$repo"/{README.md,LICENSE,docs,examples} "$stage/$name/"
mkdir -p "$out"
tar -C "$stage" -czf "$out/$name.tar.gz" "$name"
python3 "$repo/scripts/wheel.py" "$DAWNBOARD_BIN" "$out" >&2
echo "$out/$name.tar.gz"
