#!/usr/bin/env bash
# Writes to the given folder one wheel for all these versions of Python, with
# every library that it needs inside.
pythons=(3.11 3.12 3.13 3.14 3.15)
backend=nanobind-backend==1.0.0

set -euo pipefail
wheels=$(realpath -m "$1")
cd "$(dirname "$0")/../.."

# A folder beside build/, and the same compiler, find its objects in ccache.
work=$PWD/build-wheel
export CXX=${CXX:-c++} CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros
export PATH=$work/tools/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1

pins=$(cat runtime/python/requirements.txt; echo "$backend ${pythons[*]}")
if [[ $pins != "$(cat "$work/pins" 2>/dev/null)" ]]; then
  rm -rf "$work"
  /usr/bin/python3 -m venv "$work/tools"
  pip install --quiet --no-compile --requirement runtime/python/requirements.txt
  for python in "${pythons[@]}"; do
    pip download --quiet --only-binary :all: --python-version "$python" \
      --dest "$work/backends" "$backend"
  done
  for wheel in "$work"/backends/*.whl; do python -m zipfile --extract "$wheel" "$work/backends"; done
  echo "$pins" >"$work/pins"
fi

rm -rf "$work/plain"
pip wheel . --quiet --no-deps --no-build-isolation --wheel-dir "$work/plain" \
  --config-settings build-dir="$work" \
  --config-settings wheel.py-api="cp${pythons[0]/./}" \
  --config-settings cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache \
  --config-settings cmake.define.SLUICE_NANOBIND_BACKENDS="$work/backends"
rm -f "$wheels"/sluice-*.whl
auditwheel repair --wheel-dir "$wheels" "$work"/plain/*.whl 2>"$work/repair.log" ||
  { cat "$work/repair.log" >&2; exit 1; }
ls "$wheels"/sluice-*.whl
