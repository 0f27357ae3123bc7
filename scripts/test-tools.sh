#!/usr/bin/env bash
# Installs what the tests need: a few system packages and, outside the checkout, real MCP servers and the Python linters.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need 'command -v bwrap:bubblewrap' 'command -v tmux:tmux' 'command -v openssl:openssl' 'command -v npm:npm' \
  'command -v git:git' 'command -v ps:procps' 'python3 -c "import ensurepip":python3-venv' \
  'kpsewhich booktabs.sty:texlive-latex-recommended' 'fc-list : family | grep Liberation:fonts-liberation'

python_tools=(mcp-server-time==2026.10.19 stata-mcp==1.25.2 ruff mypy numpy gguf==0.19.0)
node_tools=(@modelcontextprotocol/server-everything@2026.8.31)
wanted="${python_tools[*]} ${node_tools[*]}"
[[ $(cat "$tools/installed" 2>/dev/null) != "$wanted" ]] || exit 0

python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "the tests need Python 3.11 or later, for stata-mcp"
step "Installing in $tools: $wanted"
mkdir -p "$tools/node"
python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install -q "${python_tools[@]}"
npm install --silent --no-audit --no-fund --prefix "$tools/node" "${node_tools[@]}"
echo "$wanted" >"$tools/installed"
