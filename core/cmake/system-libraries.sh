#!/bin/sh
# Installs the compiler and C++ libraries with the system's package manager, if any of them is missing.
# With --print, only prints the command.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

sudo=""
[ "$(id -u)" -eq 0 ] || sudo="sudo "

if has apt-get; then
  packages="g++ libnanoflann-dev libtbb-dev libeigen3-dev libhwy-dev doctest-dev"
  # Debian's own Python comes without these.
  case "$(command -v "${PYTHON:-python3}")" in /usr/bin/* | /bin/*) packages="$packages python3-venv python3-dev" ;; esac
  present() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1")" = installed ]; }
  install="${sudo}apt-get update && ${sudo}apt-get install -y"
elif has dnf; then
  packages="gcc-c++ nanoflann-devel tbb-devel eigen3-devel highway-devel doctest-devel"
  present() { rpm -q "$1"; }
  install="${sudo}dnf install -y"
elif has brew; then
  packages="nanoflann tbb eigen highway doctest"
  present() { brew list "$1"; }
  install="brew install"
else
  [ "${1:-}" != --print ] || echo "conda install -c conda-forge nanoflann tbb-devel eigen libhwy doctest"
  exit 0
fi

if [ "${1:-}" = --print ]; then
  echo "$install $packages"
  exit 0
fi

missing=""
for package in $packages; do
  present "$package" >/dev/null 2>&1 || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "pyptk needs C++ packages that this machine lacks. Installing them with:"
echo "    $install$missing"
sh -c "$install$missing" || echo "That failed, so the build will try to fetch the libraries instead."
