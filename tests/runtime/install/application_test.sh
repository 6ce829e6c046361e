#!/usr/bin/env bash
# Runs the manual's examples inside an application that uses conda-forge's Abseil,
# protobuf, RE2 and oneTBB, linked with each linker and behind dlopen.
# Run from the checkout's root: application_test.sh BUILD_FOLDER
set -euo pipefail
application=tests/runtime/install/application
packages=${XDG_CACHE_HOME:-$HOME/.cache}/sluice/conda
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() { echo "FAILED: $*" >&2 && exit 1; }

if [[ ! -e $packages/complete ]]; then
  if ! command -v micromamba >/dev/null; then
    [[ ${CI:-} != true ]] || fail "micromamba is not installed"
    echo "Skipped: micromamba is not installed"
    exit 77
  fi
  rm -rf "$packages"
  micromamba create --yes --quiet --prefix "$packages" --override-channels --channel conda-forge \
    libabseil libprotobuf re2 tbb-devel
  touch "$packages/complete"
fi

cmake --install "$1" --prefix "$scratch/prefix" >/dev/null
cmake -S $application -B "$scratch/build" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
  -DPACKAGES="$packages" -DEXAMPLES="$PWD/docs/examples" >/dev/null
cmake --build "$scratch/build"
PATH=$scratch/build:$PATH

for library in libabsl_status libprotobuf libre2 libtbb; do
  grep -q "=> $packages/lib/$library\.so" <(ldd "$scratch/build/embed_c_bfd") ||
    fail "the application does not use its own $library"
done

# check MODEL RESULT: the application's own answer stands before and after Sluice's.
check() {
  local example way printed own="application: NOT_FOUND: 5050"
  for example in embed embed_c; do
    for way in "$example"_{bfd,gold,lld} "plugin_host $scratch/build/${example}_plugin.so"; do
      printed=$($way "$1") || fail "$way $1 ended with status $?"
      [[ $printed == "$own"*"result $2"*"$own" ]] || fail "$way $1 printed: $printed"
    done
  done
}

# The numbers are those of ONNX Runtime and TensorFlow.
check docs/examples/speller/speller.pb "text: string[] zero."
check $application/greeting.pbtxt "swapped: string[] world, hello"
check tests/cases/faults/report-matrix-times-vector-plus-bias/model.onnx "add3: float32[4] -1.5301"
check tests/cases/saved/saved-keras-mlp/model "output_0: float32[1,5] 0.14098"
