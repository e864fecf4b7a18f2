#!/usr/bin/env bash
# Holds docs/reference.md to the headers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../include/tinylm"
page=../../docs/reference.md
status=0
complain() { echo "docs/reference.md: $*"; status=1; }

# A header is public if one of the headers at the top names it, or it has options.
for header in $(sed -n 's|^#include "tinylm/\(.*/.*\)"|\1|p' -- *.hpp | grep -v /parts/) $(grep -l '^struct [A-Za-z]*Options {' -- */*.hpp); do
  grep -q "^| [^|]*\`$header\`" $page || complain "$header has no row"
done

code_spans() { grep -o '`[^`]*`' <<<"$1" | tr -d '`'; }
words() { grep -o '[A-Za-z_][A-Za-z_0-9]*' | sort -u; }
option_fields() { sed -n '/^struct [A-Za-z]*Options {/,/^};/s/^  [A-Za-z][^=]* \([a-z_0-9]*\)\( =.*\|;.*\)$/\1/p' "$@"; }

while IFS='|' read -r _ first_cell offers _; do
  mapfile -t headers < <(code_spans "$first_cell")
  source=$(cat "${headers[@]}") || complain "a header of$first_cell is gone"
  spans=$(code_spans "$offers")
  for name in $(comm -23 <(words <<<"$spans") <(words <<<"$source")); do complain "$name is not in$first_cell"; done
  for name in $(comm -23 <(option_fields <<<"$source" | words) <(words <<<"$spans")); do
    complain "the option $name of$first_cell is missing"
  done
  while read -r default; do
    [[ $source == *[\ .]"$default"[\;,}]* ]] || complain "$default is not the default in$first_cell"
  done < <(grep -F ' = ' <<<"$spans")
done < <(grep '^| `[a-z]*/' $page)
exit $status
