#!/usr/bin/env bash
# Builds the wheel, installs it in a fresh virtual environment and tests it there.
#
#   wheel_test.sh PYTHON    a Python with tests/requirements.txt
set -euo pipefail
peers=$("$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

runtime/python/build_wheel.sh "$work"
cd "$work"
"$1" -m venv --without-pip venv
"$1" -m pip --python venv/bin/python install --quiet --no-compile sluice-*.whl \
  --constraint "$root/runtime/python/requirements.txt"

export PYTHONDONTWRITEBYTECODE=1
venv/bin/python "$root/tests/runtime/python/alone.py"

# The other tests make their models with onnx, and run beside the peers.
echo "$peers" >"$(echo venv/lib/python*/site-packages)/peers.pth"
venv/bin/python -m unittest discover --start-directory "$root/tests/runtime/python" \
  --pattern '*_test.py'
