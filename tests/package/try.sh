#!/usr/bin/env bash
# Uses tinylm from outside the checkout, in one of the ways below. ctest runs it, and sets CXX and CMAKE.
#   try.sh WAY BUILD_FOLDER INCLUDE_FOLDER:... HAS_UTF8PROC
set -euo pipefail
way=$1 build=$2 has_utf8proc=$4
IFS=: read -ra include_folders <<<"$3"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(mktemp -d --tmpdir 'tinylm package.XXXX')
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset CXXFLAGS CMAKE_BUILD_TYPE

fail() { echo "FAILED: $*" >&2; exit 1; }
has() { grep -qF -- "$2" "$1" || fail "$1 lacks $2: $(cat "$1")"; }
lacks() {
  [[ -e $1 ]] || fail "there is no $1"
  ! grep -rIE -- "$2" "$1" || fail "$1 has $2"
}

# What a fetch of a package would bring, made of the headers that this build uses: release FOLDER ENTRY...
release() {
  local folder
  for folder in "${include_folders[@]}" /usr/include; do
    [[ -e $folder/$2 ]] || continue
    mkdir -p "releases/$1"
    (cd "$folder" && cp -RL "${@:2}" "$scratch/releases/$1")
    echo "The licence" >"releases/${1%%/*}/LICENSE"
    return
  done
  fail "no include folder has $2"
}
release EIGEN3 Eigen unsupported
release NLOHMANN_JSON/include nlohmann
release UTF8CPP/source utf8.h utf8
release CLI11/include CLI
options=(-DCMAKE_EXPORT_COMPILE_COMMANDS=ON --no-warn-unused-cli)
for folder in releases/*; do options+=("-DFETCHCONTENT_SOURCE_DIR_${folder#*/}=$scratch/$folder"); done
nothing_installed=("-DCMAKE_FIND_ROOT_PATH=$scratch/nowhere" -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,INCLUDE,LIBRARY}=ONLY)

mkdir tinylm
cp -R "$root"/{CMakeLists.txt,LICENSE,include,examples,benchmarks,tests} tinylm
cp -R "$root/tests/package/consumer" .
commands=consumer/build/compile_commands.json

# Configures the consumer, and checks that it got nothing but the library.
configure_consumer() {
  rm -rf consumer/build
  "$CMAKE" -S consumer -B consumer/build "${options[@]}" "$@"
  [[ $(grep '"file"' $commands | grep -vc tinylm/compiled.cpp) == 1 ]] ||
    fail "the consumer compiles files of ours: $(cat $commands)"
  lacks $commands ' -(W|m|O|DNDEBUG)| -I[^ ]*tinylm'
  lacks consumer/build/CMakeCache.txt '^CMAKE_BUILD_TYPE:STRING=.'
  "${CMAKE%/*}/ctest" --test-dir consumer/build --show-only >tests.txt
  has tests.txt 'Total Tests: 0'
  "$CMAKE" --install consumer/build --prefix unasked
  [[ ! -e unasked ]] || fail "the consumer installs $(find unasked -type f)"
}

# The model must have learned the one line of its corpus.
run_consumer() {
  "$1" >output
  has output 寒江月滿樓。
}

# With tinylm::compiled. The consumer's own object file must leave the large parts to the library.
build_compiled() {
  "$CMAKE" --build consumer/build
  run_consumer consumer/build/consumer
  nm --demangle consumer/build/CMakeFiles/consumer.dir/main.cpp.o >symbols
  local part
  for part in load save generate train; do
    grep -qE " U .*tinylm::$part<" symbols || fail "the consumer does not take $part from the library"
  done
  ! grep -m1 multiply_tile symbols || fail "the consumer compiles the kernels"
}

# With tinylm::tinylm.
build_header_only() {
  "$CMAKE" --build consumer/build
  consumer/build/dependencies >output
  has output '6 2 true'
  [[ -z $(find consumer/build -name 'compiled.cpp.o') ]] || fail "tinylm::compiled was built unasked"
}

# Takes the options of configure_consumer.
try_nfc() {
  ((has_utf8proc)) || return 0
  configure_consumer "$@" -DNFC=ON
  "$CMAKE" --build consumer/build
  consumer/build/nfc >output
  has output é
}

include_path() {
  "$CXX" -std=c++23 -Itinylm/include -Ireleases/{EIGEN3,NLOHMANN_JSON/include,UTF8CPP/source} consumer/main.cpp -pthread
  run_consumer ./a.out
}

# FetchContent ends in add_subdirectory too, so tinylm::compiled is left to `fetch_content`.
subdirectory() {
  local from=(-DWAY=subdirectory "-DFROM=$scratch/tinylm") name
  for name in utf8cpp utf8cpp::utf8cpp; do
    configure_consumer "${from[@]}" -DOWN_UTF8=$name
    has $commands releases/UTF8CPP
  done
  build_header_only
  try_nfc "${from[@]}"

  "$CMAKE" consumer/build -DTINYLM_INSTALL=ON
  "$CMAKE" --install consumer/build --prefix asked
  has asked/include/tinylm/tinylm.hpp '#include'
}

fetch_content() {
  git -C tinylm init --quiet --initial-branch main
  git -C tinylm add .
  git -C tinylm -c user.name=a -c user.email=a@example.org commit --quiet --message a
  configure_consumer -DWAY=fetch_content "-DFROM=file://$scratch/tinylm" -DCOMPILED=ON "${nothing_installed[@]}"
  has $commands releases/EIGEN3
  build_compiled
}

# Installed with dependencies that had to be fetched, and unpacked elsewhere once all its sources are gone.
archive() {
  "$CMAKE" -S tinylm -B tinylm/build "${options[@]}" "${nothing_installed[@]}"
  "$CMAKE" --install tinylm/build --prefix prefix >/dev/null
  lacks prefix "$scratch"
  tar -C prefix -cf tinylm.tar .
  rm -r tinylm releases prefix
  mkdir moved
  tar -C moved -xf tinylm.tar
  local from=("-DFROM=$scratch/moved" "${nothing_installed[@]}") header
  configure_consumer "${from[@]}"
  build_header_only
  for header in Eigen3/Eigen/Core nlohmann_json/nlohmann/json.hpp utf8cpp/utf8.h; do
    has $commands "moved/share/tinylm/${header%%/*}"
    has "moved/share/tinylm/$header" '#include'
    has "moved/share/tinylm/${header%%/*}/LICENSE" licence
  done

  ! "$CMAKE" consumer/build -DCOMPILED=ON 2>errors || fail "compiled was found, though it was not built"
  has errors tinylm::compiled
  ! "$CMAKE" consumer/build -DCOMPILED=OFF -DNFC=ON 2>errors || fail "nfc was found without utf8proc"
  has errors tinylm::nfc
  rm -r moved/share/tinylm/Eigen3
  ! "$CMAKE" consumer/build -DNFC=OFF 2>errors || fail "tinylm was found without Eigen"
  has errors Eigen3::Eigen
}

# This build's own install, with the dependencies that it found.
installed() {
  "$CMAKE" --install "$build" --prefix prefix --component library >/dev/null
  diff -r "$root/include/tinylm" prefix/include/tinylm
  lacks prefix "$root"
  mv prefix moved
  local from=("-DFROM=$scratch/moved" "-DCMAKE_INCLUDE_PATH=$scratch/releases/UTF8CPP/source")
  configure_consumer "${from[@]}" -DCOMPILED=ON
  has $commands moved/include
  has $commands releases/UTF8CPP
  build_compiled
  try_nfc "${from[@]}"
}

programs() {
  "$CMAKE" --install "$build" --prefix prefix --component programs
  mv prefix moved
  PATH=$scratch/moved/bin:$PATH
  local program
  for program in train generate eval convert tokenize inspect bench; do "moved/bin/tinylm-$program" --version; done
  printf '風過寒江月滿樓。%.0s' {1..40} >poems.txt
  tinylm-train poems.txt --out model --steps 40 --width 16 --layers 1 --context 8 --batch 4 --threads 1
  tinylm-generate model --prompt 風過 --temperature 0 --max-tokens 6 >poem.txt
  has poem.txt 風過寒江月滿樓。
}

# Naming the system makes it a cross build, whatever the compiler.
cross_build() {
  env -u PKG_CONFIG_LIBDIR "$CMAKE" -S tinylm -B cross "${options[@]}" -DCMAKE_SYSTEM_NAME=Linux
  has cross/compile_commands.json train.cpp
  lacks cross/compile_commands.json '-march|HTTPLIB'
}

"$way"
