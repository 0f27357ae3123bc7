# Prints those of the expected numbers that a task's output lacks. A line of the file EXPECTED has a
# number's path, its value, and then the names under which JSON must have it, if any.

function note(line, words, at) {
  for (at = split(line, words, /[^-+.0-9eE]+/); at > 0; at--) {
    sub(/^[eE]+/, "", words[at])
    if (words[at] ~ /[0-9]/) found[sprintf("%.12g", words[at] + 0)] = 1
  }
}

function near(one, other) { return (one - other) * (one - other) <= 1e-12 * other * other }

function has(wanted, other) {
  if (sprintf("%.12g", wanted) in found) return 1
  for (other in found) if (near(other + 0, wanted)) return 1
}

# Notes each number of the JSON with its keys, its places in lists, and the texts beside it.
function walk(rest, token, level) {
  while (match(rest, /"([^"\\]|\\.)*"[ \t]*:?|[][{},]|-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?/)) {
    token = substr(rest, RSTART, RLENGTH)
    rest = substr(rest, RSTART + RLENGTH)
    if (token == "{" || token == "[") {
      opening[++depth] = token; key[depth] = token == "[" ? 0 : ""; holder[depth] = ++holders
    } else if (token == "}" || token == "]") {
      if (depth > 0) depth--
    } else if (token == ",") {
      if (opening[depth] == "[") key[depth]++
    } else if (token ~ /:$/) {
      sub(/^"/, "", token); sub(/"[ \t]*:$/, "", token); key[depth] = token
    } else if (depth > 0) {
      gsub(/^"|"[ \t]*$/, "", token)
      if (token !~ /^-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$/) { beside[holder[depth]] = beside[holder[depth]] "\t" token; continue }
      value[++leaves] = token + 0; within[leaves] = holder[depth]
      for (level = 1; level <= depth; level++) path[leaves] = path[leaves] "\t" key[level]
    }
  }
}

function is_under(leaf, name) { return index(path[leaf] beside[within[leaf]] "\t", "\t" name "\t") }

# A name that the JSON spells in another way tells nothing.
function has_named(leaf, at, fits, is_used) {
  if (!has($2 + 0)) return 0
  for (at = 3; at <= NF; at++) for (leaf = 1; leaf <= leaves && !(at in is_used); leaf++) if (is_under(leaf, $at)) is_used[at] = 1
  if (!(3 in is_used)) return 1
  for (leaf = 1; leaf <= leaves; leaf++) {
    fits = near(value[leaf], $2 + 0)
    for (at = 3; at <= NF && fits; at++) fits = !(at in is_used) || is_under(leaf, $at)
    if (fits) return 1
  }
}

# Whether two rows have the same words, and the same numbers.
function is_row(line, wanted, own, other, at) {
  if ((at = split(line, own, " ")) != split(wanted, other, " ")) return 0
  for (; at > 0; at--) if (own[at] "" != other[at] "" && !(own[at] ~ /[0-9]/ && other[at] + 0 != 0 && near(own[at] + 0, other[at] + 0))) return 0
  return 1
}

# The file ROWS has the rows of the tables that were printed, which must come again in their order.
BEGIN { while ((getline line < ENVIRON["ROWS"]) > 0) rows[++row_count] = line; next_row = 1 }

{
  sub(/\r$/, "")
  if (next_row <= row_count && is_row($0, rows[next_row])) next_row++
  if ($0 ~ /^[[{]/) depth = 0
  if (depth > 0 || $0 ~ /^[ \t]*[[{]/) walk($0)
  # A comma may part numbers, thousands or decimals.
  gsub(/\342\210\222/, "-"); note($0); line = $0
  if (gsub(/,/, "", line)) { note(line); gsub(/,/, "."); note($0) }
}

END {
  FS = "\t"
  while ((getline < ENVIRON["EXPECTED"]) > 0) if (!has_named() && ++count <= 5) printf "%s%s = %s", (count > 1 ? ", " : ""), $1, $2
  if (count > 5) printf " and %d more", count - 5
  if (!count && next_row <= row_count) { gsub(/  +/, " ", rows[next_row]); printf "the row `%s` in its place", rows[next_row] }
}
