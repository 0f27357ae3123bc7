#!/usr/bin/env bash
# Sets up a small real model (IBM Granite, Apache-2.0) under llama.cpp, and serves it on loopback until stopped.
# The first run needs micromamba, and about 2 GB for the default model or 9 GB for granite-3.3-2b-instruct.
# usage: scripts/local-model.sh [PORT] [granite-4.0-350m|granite-3.3-2b-instruct]
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

port=${1:-8080}
model=${2:-granite-4.0-350m}
home=$tools/local-model
mkdir -p "$home"
if [[ ! -x $home/env/bin/llama-server ]]; then
  command -v micromamba >/dev/null || die "micromamba is needed to install llama.cpp; see https://mamba.readthedocs.io"
  micromamba create -q -y -p "$home/env" -c conda-forge 'llama.cpp=9222=cpu*'
fi
if [[ ! -f $home/$model.gguf ]]; then
  python3 -m venv "$home/venv"
  "$home/venv/bin/pip" install -q huggingface_hub gguf==0.19.0 numpy
  "$home/venv/bin/hf" download "ibm-granite/$model" --local-dir "$home/$model" >/dev/null
  "$home/venv/bin/python" "$repo/scripts/to_gguf.py" "$home/$model" "$home/$model.part"
  mv "$home/$model.part" "$home/$model.gguf"
fi

echo "Use it with: export DAWNBOARD_PROVIDER=llama.cpp DAWNBOARD_BASE_URL=http://127.0.0.1:$port/v1" >&2
exec "$home/env/bin/llama-server" -m "$home/$model.gguf" --alias granite --host 127.0.0.1 --port "$port" \
  --jinja -c 8192 -np 1 -t "$(nproc)" --temp 0 --offline --no-webui
