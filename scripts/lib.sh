# shellcheck shell=bash
# What the scripts share. Source it; it sets `repo`.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$repo/target}
# The quickest to build, and the tests share it. Scripts that install or measure choose another.
profile=dev
# Tools that only tests and benchmarks need are kept here, outside the checkout.
# shellcheck disable=SC2034 # The scripts that source this use it.
tools=${DAWNBOARD_TOOLS:-${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/dawnboard}

die() {
  echo "${0##*/}: $*" >&2
  exit 2
}

step() {
  printf '\n== %s\n' "$*"
}

# Installs the system's packages whose tests fail, and says so. Each argument is TEST:PACKAGE, with Debian's name.
need() {
  local missing=() each as_root=(env DEBIAN_FRONTEND=noninteractive)
  for each in "$@"; do
    eval "${each%:*}" >/dev/null 2>&1 || missing+=("${each##*:}")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]}" >/dev/null; then
    die "these are needed, and cannot be installed from here: ${missing[*]}; install them, then run this again"
  fi
  step "Installing with apt-get: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

need_compilers() {
  command -v cargo >/dev/null || die "Rust 1.95 or later is needed; see https://rustup.rs"
  need 'command -v cc:build-essential'
}

# Builds the three programs and puts them on PATH, unless DAWNBOARD_BIN names a folder that has them.
use_programs() {
  if [[ -z ${DAWNBOARD_BIN:-} ]]; then
    need_compilers
    (cd "$repo" && cargo build --profile "$profile" --locked)
    DAWNBOARD_BIN=$target/${profile/#dev/debug}
  fi
  PATH=$(cd "$DAWNBOARD_BIN" && pwd):$PATH
}

# Builds the programs as they are shipped, and sets DAWNBOARD_BIN. Arguments go to `cargo build`.
build_for_users() {
  local host flags=${RUSTFLAGS:-}
  need_compilers
  host=$(rustc --print host-tuple)
  # With the C library inside, the programs run on a cluster's older system too.
  [[ $host != *-linux-gnu ]] || flags+=' -C target-feature=+crt-static'
  # Naming the target keeps that flag from the macros, which cannot be static.
  (cd "$repo" && RUSTFLAGS=$flags cargo build --profile dist --locked --target "$host" "$@")
  DAWNBOARD_BIN=$target/$host/dist
}

# Makes a folder to work in, and goes there. Its teammates are stopped when the script ends.
enter_project() {
  project=${1:-$(mktemp -d "${TMPDIR:-/tmp}/dawnboard-demo.XXXXXX")}
  mkdir -p "$project"
  [[ -z $(ls -A "$project") ]] || die "$project is not empty; name a new folder"
  cd "$project" || exit
  project=$PWD
  touch dawnboard.toml
  trap 'orchestrator -C "$project" team stop >/dev/null' EXIT
}

# For scripts that call no model: a teammate refuses to guess among several vendors' keys.
forget_models() {
  local name
  for name in $(compgen -e); do
    case $name in *_API_KEY | ANTHROPIC_AUTH_TOKEN | DAWNBOARD_PROVIDER) unset "$name" ;; esac
  done
}
