# shellcheck shell=bash
# Prints a file without the marks that any run leaves of when it was, and by which version.
timeless() {
  case $1 in
    *.csv | *.tsv | *.json | *.jsonl) LC_ALL=C sed -e 's/\r$//' <"$1" ;;
    *.tex) LC_ALL=C sed -e '/^%/d' -e 's/\r$//' <"$1" ;;
    *.pdf) LC_ALL=C sed -E -e "s/D:[0-9]{14}[-+Z0-9']*//g" -e 's/\/ID *\[[^]]*\]//' <"$1" ;;
    *.dta) LC_ALL=C sed -E -e '1,3s/[ 0-9][0-9] [A-Z][a-z]{2} [0-9]{4} [0-9]{2}:[0-9]{2}//' <"$1" ;;
    *) LC_ALL=C sed -E -e 's/[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}[0-9:.]*//g' -e '/^%%CreationDate/d' -e 's/\r$//' <"$1" ;;
  esac
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}
