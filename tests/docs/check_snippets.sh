#!/usr/bin/env bash
# Compiles every C++ block of the README and the manual, as snippets.awk lays them out.
#   check_snippets.sh COMPILER INCLUDE_FLAG...
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# A block may show a result and not use it, and its `main` is an ordinary function here.
awk -f tests/docs/snippets.awk README.md docs/*.md |
  "$@" -std=c++23 -fsyntax-only -Wall -Wextra -Wpedantic -Werror -Wno-unused -Wno-unused-parameter -Wno-return-type -x c++ -
