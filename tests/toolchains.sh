# shellcheck shell=bash
# Sourced by the scripts that build with another compiler than g++.

# Makes clang use g++'s standard library, and take Debian's doctest as it is.
clang_flags=("--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")" -Wno-c2y-extensions -Wno-cpp)
clang_link_flags=("-Wl,-rpath,$(dirname "$(realpath "$(g++ -print-file-name=libstdc++.so)")")")

# Installs conda-forge's g++ for 64-bit Arm in the folder `$1`, since Debian 12's has too little of C++23.
install_arm_compiler() {
  arm_compiler=$1/bin/aarch64-conda-linux-gnu-g++
  [[ -x $arm_compiler ]] || micromamba create --quiet --yes --prefix "$1" -c conda-forge gxx_impl_linux-aarch64
}
