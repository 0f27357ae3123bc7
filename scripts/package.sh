#!/usr/bin/env bash
# Writes an archive of the programs, completions, man pages and docs, and prints its path. A wheel for pip lies beside it.
# usage: scripts/package.sh [FOLDER]    (default: dist/)
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

out=${1:-$repo/dist}
if [[ -z ${DAWNBOARD_BIN:-} ]]; then
  need_compilers
  host=$(rustc --print host-tuple)
  # With the C library inside, the programs run on a cluster's older system too.
  [[ $host != *-linux-gnu ]] || export RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static"
  # Naming the target keeps that flag from the macros, which cannot be static.
  (cd "$repo" && cargo build --profile dist --locked --target "$host")
  DAWNBOARD_BIN=$target/$host/dist
fi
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
