#!/usr/bin/env bash
# Repeats every task in order, and compares its numbers with those in expected/. README.md says more.
# The tasks follow these functions. @PROJECT@ stands for the folder project/, in which they run.
set -u
package=$(cd -- "$(dirname -- "$0")" && pwd)
cd "$package/project" || exit 2
scratch=$(mktemp -d) || exit 2
trap 'rm -rf "$scratch"' EXIT
tasks=0 failures=0 lacks_data=''
# shellcheck source=orchestrator/src/export/timeless.sh
source "$package/expected/timeless.sh"
mkdir -p "$package/output"
# A step that ran in a sandbox runs in one here too, where bubblewrap works.
sandbox=(bwrap --die-with-parent --ro-bind / / --dev /dev --proc /proc --bind "$PWD" "$PWD")
sandbox+=(--bind "$package/output" "$package/output" --bind "$scratch" "$scratch")
has_sandbox='' wrapper=(env)
! "${sandbox[@]}" true 2>/dev/null || has_sandbox=yes

protect() { sandbox+=(--ro-bind-try "$PWD/$1" "$PWD/$1"); }

# Takes a step: FUNCTION ARGUMENT...
confined() {
  local wrapper=(env)
  [[ -z $has_sandbox ]] || wrapper=("${sandbox[@]}" --)
  "$@"
}

# The same for a step whose sandbox refused it a write. Without a sandbox that write would be made.
only_confined() {
  if [[ -n $has_sandbox ]]; then
    confined "$@"
  else
    printf '(a step is left out, since it needs bubblewrap) '
  fi
}

# Starts a task: ID TITLE.
task() {
  [[ -z $lacks_data ]] || exit 2
  id=$1 faults='' files=0 expected=$package/expected/tasks/$1 output=$package/output/$1
  tasks=$((tasks + 1))
  printf '%s%s ... ' "$1" "${2:+ ($2)}"
  mkdir -p "$output" "$scratch/$tasks"
  rm -f "$output/result.json"
  : >"$output/log.txt"
  export DAWNBOARD_TASK_ID=$id DAWNBOARD_ATTEMPT=1 DAWNBOARD_RESULT=$output/result.json
  export TMPDIR=$scratch/$tasks STATATMP=$scratch/$tasks
  unset DAWNBOARD_ANSWER DAWNBOARD_DEPENDENCIES
  [[ ! -f $expected/dependencies.json ]] || export DAWNBOARD_DEPENDENCIES=$expected/dependencies.json
}

answer() { export DAWNBOARD_ANSWER=$1; }
fault() { faults+="  $1"$'\n'; }
cannot() { fault "it called $1, which this script cannot do"; }

# Sets `text` to stdin without its last line end.
take_text() {
  IFS= read -r -d '' text
  text=${text%$'\n'}
  text=${text//@PROJECT@/"$PWD"}
}

# Sets `path` to the file that a step names.
# shellcheck disable=SC2016 # The names stand there unexpanded.
take_path() {
  path=${1//@PROJECT@/"$PWD"}
  case ${1//[\{\}]/} in
    '$DAWNBOARD_RESULT') path=$DAWNBOARD_RESULT ;;
    '$TMPDIR/'*) path=$TMPDIR/${1#*/} ;;
  esac
}

# Runs the command on stdin. The arguments are options for bash.
run() {
  take_text
  "${wrapper[@]}" bash "$@" -c -- "$text" </dev/null >>"$output/log.txt" 2>&1 || fault "a command exited with $?; see output/$id/log.txt"
}

# A command that failed when it was recorded, or only looked around: SECONDS, or 0 for no limit.
may_fail() {
  take_text
  local limit=()
  ! command -v timeout >/dev/null || limit=(timeout "$1")
  ${limit[@]+"${limit[@]}"} "${wrapper[@]}" bash -c -- "$text" </dev/null >>"$output/log.txt" 2>&1 || true
}

# The task's own check, which reads the expected result.
check() {
  take_text
  cp "$expected/result.json" "$scratch/checked.json"
  DAWNBOARD_RESULT=$scratch/checked.json "${wrapper[@]}" bash "$@" -c -- "$text" </dev/null >"$output/check.txt" 2>&1 ||
    fault "its check failed; see output/$id/check.txt"
}

show() {
  take_path "$1"
  [[ ! -f $path ]] || cat -- "$path" >>"$output/log.txt"
}

write() {
  take_path "$1"
  take_text
  { mkdir -p -- "$(dirname -- "$path")" && printf %s "$text" >"$path"; } || fault "$1 cannot be written"
}

# FILE OLD NEW. A file that came with the package has the new text already.
edit() {
  take_path "$1"
  local old=${2//@PROJECT@/"$PWD"} new=${3//@PROJECT@/"$PWD"} content=
  [[ ! -f $path ]] || IFS= read -r -d '' content <"$path"
  [[ $content == *"$old"* ]] || return 0
  [[ $new == *"$old"* && $content == *"$new"* ]] || printf %s "${content%%"$old"*}$new${content#*"$old"}" >"$path"
}

wrote() {
  take_path "$1"
  [[ -e $path ]] || compgen -G "$path" >/dev/null || fault "it did not write $1"
}

# Compares a text that the task wrote with the authors' own.
same() {
  files=$((files + 1))
  [[ ! -f $1 ]] || cmp -s <(timeless "$1") <(timeless "$package/expected/files/$1") ||
    fault "$1 differs from expected/files/$1"
}

# The same for a file of which the package has only a hash: FILE HASH.
same_hash() {
  files=$((files + 1))
  [[ ! -f $1 || $(timeless "$1" | sha256) == "$2"* ]] || fault "$1 differs from the authors' own"
}

# A file that the authors may not publish.
withheld() {
  [[ -e $1 ]] && return
  echo "project/$1 is not in this package; README.md says how to get it." >&2
  lacks_data=yes
}

# Looks for each expected number in the task's result, its log and any files given, to a relative 1e-6.
compare() {
  local file missing
  missing=$(
    for file in "$@" "$output/log.txt" "$output/result.json"; do
      take_path "$file"
      [[ ! -f $path ]] || { tr -d '\0' <"$path" && echo; }
    done | EXPECTED=$expected/numbers.tsv ROWS=$expected/rows.txt LC_ALL=C awk -f "$package/expected/compare.awk"
  ) || fault "its numbers could not be compared"
  [[ -z $missing ]] || fault "it no longer gives $missing"
  if [[ -z $faults ]]; then
    echo "ok ($(($(cat "$expected/numbers.tsv" "$expected/rows.txt" | wc -l))) numbers and $files files compared)"
  else
    printf 'FAILED\n%s' "$faults"
    failures=$((failures + 1))
  fi
}

conclude() {
  echo "$((tasks - failures)) of $tasks tasks reproduced."
  exit $((failures > 0))
}

if [[ -s $package/SHA256SUMS ]]; then
  (cd "$package" && sha256 --quiet -c SHA256SUMS) || echo "Warning: those files are not as they were exported." >&2
fi
