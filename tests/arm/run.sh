#!/usr/bin/env bash
# Cross-builds for aarch64 in build-arm/, and runs the C++ tests, the stress test
# and the cases under qemu-user. `./dev test-arm` calls it.
#
#   run.sh PACKAGE...   the Debian libraries that the build needs
set -euo pipefail
cd "$(dirname "$0")/../.."
export SLUICE_ARM_ROOT=${XDG_CACHE_HOME:-$HOME/.cache}/sluice/arm64

# Unpacked beside the system, since not all can be installed for two
# architectures at once.
unpack() (
  mkdir -p "$SLUICE_ARM_ROOT"/apt/{lists,archives}/partial
  cd "$SLUICE_ARM_ROOT"
  touch apt/status
  options=(-qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::Cache="$PWD/apt"
    -o Dir::State="$PWD/apt" -o Dir::State::status="$PWD/apt/status" -o APT::Sandbox::User=root)
  apt-get "${options[@]}" update
  apt-get "${options[@]}" install --yes --download-only --no-install-recommends libstdc++-12-dev "$@"
  for package in apt/archives/*.deb; do dpkg-deb --extract "$package" .; done
  find . -lname '/*' -exec sh -c 'ln -sfn "$PWD$(readlink "$1")" "$1"' link {} \;
  rm -r apt
  echo "$*" >packages
)
[[ $(cat "$SLUICE_ARM_ROOT/packages" 2>/dev/null) == "$*" ]] || unpack "$@"

cmake -S . -B build-arm -G Ninja --log-level=WARNING --toolchain tests/arm/toolchain.cmake \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
cmake --build build-arm --target sluice-stress {graph,kernels,scheduler,serving,runtime,cases}_tests
# Under qemu-user the resident memory is the emulator's, a program cannot start
# itself again, and the child of a fork cannot start a thread.
export GTEST_FILTER=-RepositoryTest.HundredSwaps*:ExitTest.AThreadMayGoOn*:ShapesTest.MemoryFalls*
ctest --test-dir build-arm --output-on-failure --parallel "$CMAKE_BUILD_PARALLEL_LEVEL" \
  --tests-regex '^(graph|kernels|scheduler|serving|runtime|cases|stress)$'
