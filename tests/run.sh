#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to CMake.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/examples/packages.sh"

install_missing "${library_packages[@]}" "${test_packages[@]}"
configure "$root" -DTINYLM_TESTS=ON "$@"
cmake --build "$root/build" --parallel "$(nproc)"
ctest --test-dir "$root/build" --parallel "$(nproc)" --output-on-failure
