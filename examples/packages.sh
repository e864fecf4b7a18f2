# shellcheck shell=bash
# Sourced by the scripts that set a machine up.

# GCC 16 and CMake 4.4 must be there already.
library_packages=(ninja-build libeigen3-dev libutfcpp-dev nlohmann-json3-dev libutf8proc-dev libcli11-dev libopencc-dev)
# The server, and what the tests run.
test_packages=(libcpp-httplib-dev pkgconf doctest-dev git strace locales)

# Installs those of the given Debian packages that are missing, and says which.
install_missing() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so make sure that you have the equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Configures the build folder of the checkout `$1` with the remaining arguments, and keeps any generator it has.
configure() {
  local root=$1 generator=()
  shift
  [[ -f $root/build/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S "$root" -B "$root/build" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}
