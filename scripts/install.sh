#!/usr/bin/env bash
# Builds this checkout, and installs the three programs with their completions and man pages.
# usage: scripts/install.sh [PREFIX]    (default: ~/.local)
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

[[ ${1:-} != -* ]] || die "usage: scripts/install.sh [PREFIX]"
prefix=${1:-$HOME/.local}
old_path=$PATH
profile=release
use_programs
mkdir -p "$prefix"/{bin,share/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}}
for program in orchestrator subagent teammate; do
  install -m 755 "$DAWNBOARD_BIN/$program" "$prefix/bin/"
  orchestrator completions bash --program $program >"$prefix/share/bash-completion/completions/$program"
  orchestrator completions zsh --program $program >"$prefix/share/zsh/site-functions/_$program"
  orchestrator completions fish --program $program >"$prefix/share/fish/vendor_completions.d/$program.fish"
done
orchestrator man "$prefix/share/man/man1"

echo "Installed orchestrator, subagent and teammate in $prefix/bin."
[[ :$old_path: == *":$prefix/bin:"* ]] || echo "Add it to your PATH: export PATH=\"$prefix/bin:\$PATH\""
