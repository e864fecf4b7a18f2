#!/usr/bin/env bash
# Builds everything another way in build/NAME, and runs the tests there. Further arguments go to CMake.
#   address  clang with AddressSanitizer and UndefinedBehaviorSanitizer
#   thread   ThreadSanitizer
#   arm      64-bit Arm, under qemu
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/examples/packages.sh"
source "$root/tests/toolchains.sh"
name=${1:?"usage: $0 address|thread|arm [CMAKE_ARGUMENT...]"}
build=$root/build/$name
packages=() options=() type=Emulate flags="-O2 -DNDEBUG" emulator=

case $name in
  address)
    packages=(clang-22 libclang-rt-22-dev libomp-22-dev)
    options=(-DCMAKE_CXX_COMPILER=clang++-22 "-DCMAKE_EXE_LINKER_FLAGS=${clang_link_flags[*]}")
    # The check of virtual tables writes to pipes, which would upset the tests that count a program's writes.
    type=Sanitize flags="${clang_flags[*]} -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all" ;;
  thread)
    export TSAN_OPTIONS=suppressions=$root/tests/thread_sanitizer.supp
    type=Sanitize flags=-fsanitize=thread ;;
  arm)
    packages=(qemu-user)
    install_arm_compiler "$root/build/arm-compiler"
    options=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 "-DCMAKE_CXX_COMPILER=$arm_compiler")
    options+=("-DCMAKE_EXE_LINKER_FLAGS=-static-libstdc++ -static-libgcc")
    flags+=" -idirafter /usr/include"  # for the libraries that are only headers
    emulator="qemu-aarch64 -L $("$arm_compiler" -print-sysroot) -cpu neoverse-n1" ;;
  *) echo "unknown platform '$name'" >&2 && exit 2 ;;
esac

install_missing "${library_packages[@]}" "${test_packages[@]}" "${packages[@]}"
cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING -DTINYLM_TESTS=ON \
  -DCMAKE_BUILD_TYPE=$type -DCMAKE_CXX_FLAGS="$flags -DTINYLM_INSTRUMENTED" \
  -DCMAKE_CROSSCOMPILING_EMULATOR="${emulator// /;}" "${options[@]}" "${@:2}" >/dev/null
cmake --build "$build" --parallel "$(nproc)" -- -k 0
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --label-exclude compile
