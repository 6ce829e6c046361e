#!/usr/bin/env bash
# Makes the models and the peers that this folder's scripts need: about 15
# minutes and 12 GB. Finished parts are kept, so it can be run again.
#
#   perf/traffic/prepare.sh FOLDER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
python=$PWD/venv/bin/python

if [[ ! -e venv/done ]]; then
  python3 -m venv venv
  pip=("$python" -m pip install --quiet --no-compile)
  "${pip[@]}" --requirement "$here/requirements.txt"
  # Its only other dependency is a telemetry package.
  "${pip[@]}" --no-deps openvino==2026.5.1
  # Optimum needs transformers 4, and onnxruntime-genai's model builder needs 5.
  "${pip[@]}" --target transformers5 transformers==5.27.1
  touch venv/done
fi
"$python" "$here/make_models.py" .
