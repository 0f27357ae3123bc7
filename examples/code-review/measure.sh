#!/usr/bin/env bash
# Prints a few measures of one file as a JSON object, which makes them the task's result.
set -euo pipefail
awk '{ if (length > longest) longest = length } /TODO|FIXME/ { todos++ }
  END { printf "{\"lines\": %d, \"longest\": %d, \"todos\": %d}\n", NR, longest, todos }' <"$1"
