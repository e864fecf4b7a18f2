#!/usr/bin/env bash
# A usual mistake with tensors gets one error, in our words, and no pages of Eigen's.
#   check_mistakes.sh COMPILER INCLUDE_FLAG...
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

output=$("$@" -std=c++23 -fsyntax-only -x c++ mistakes.cpp.in 2>&1 || true)
fail() { printf '%s\n%s\n' "$output" "$*"; exit 1; }
mapfile -t answers < <(sed -n 's|^  .*; *// ||p' mistakes.cpp.in)
errors=$(grep 'error:' <<<"$output") || fail "no error"
for answer in "${answers[@]}"; do grep -q "tinylm: .*$answer" <<<"$errors" || fail "no error says: $answer"; done
(($(wc -l <<<"$errors") == ${#answers[@]})) || fail "not one error for each of ${#answers[@]} mistakes"
(($(grep -vc 'included from' <<<"$output") <= 20 * ${#answers[@]})) || fail "more than 20 lines for a mistake"
