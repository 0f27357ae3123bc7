#!/usr/bin/env bash
# Type-checks the workspace, tests included, for Apple silicon. It links nothing and runs nothing.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

mac=aarch64-apple-darwin
need_compilers
cd "$repo"
if [[ ! -d $(rustc --print target-libdir --target $mac) ]] && ! rustup target add $mac 2>/dev/null; then
  command -v micromamba >/dev/null || die "rustup cannot add $mac; install micromamba, which gets it from conda-forge"
  rust=$tools/rust-$mac
  if [[ ! -d $rust/lib/rustlib/$mac ]]; then
    step "Installing Rust for $mac in $rust"
    micromamba create -q -y -p "$rust" -c conda-forge --no-deps rust=1.96.0 rust-std-$mac=1.96.0 \
      "rust-std-$(rustc --print host-tuple)=1.96.0"
  fi
  PATH=$rust/bin:$PATH
fi

# A check needs none of ring's C, so Cargo is told that it is built, and no compiler for macOS is needed.
ring=$(cargo metadata --locked --format-version 1 | grep -o '"links":"ring_[^"]*' | cut -d'"' -f4)
cargo check --keep-going --workspace --all-targets --locked --target $mac --target-dir "$target/macos" \
  --config "target.$mac.$ring.rustc-link-lib=[]" --config "target.$mac.rustflags=['-Dwarnings']"
