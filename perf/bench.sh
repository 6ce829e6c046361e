#!/usr/bin/env bash
# Times build/sluice beside TensorFlow, XLA, ONNX Runtime and OpenVINO.
#
#   perf/bench.sh [WORKLOAD | CASE_FOLDER]... [FLAG of perf/compare.py]...
#   perf/bench.sh traffic [WORKLOAD | GROUP]... [FLAG of perf/traffic/traffic.py]...
#   perf/bench.sh generation | lockstep | new-shapes | served [FLAG of that script]...
#   perf/bench.sh chart   draws the tables of docs/performance.md
#   perf/bench.sh micro [FLAG of Google Benchmark]...
#
# Without names it runs all seven workloads. The first run installs the peers
# and writes the workloads (2 GB) under ~/.cache/sluice; set SLUICE_PEERS or
# SLUICE_WORKLOADS to use a virtual environment or a folder that you have.
# The scripts of perf/traffic download published models to SLUICE_TRAFFIC.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

if [[ ${1:-} == micro ]]; then
  cmake --build "$root/build" --target sluice_benchmarks sluice_call_benchmark
  "$root/build/sluice_call_benchmark" "${@:2}"
  exec "$root/build/sluice_benchmarks" "${@:2}"
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sluice

if [[ ${1:-} =~ ^(traffic|generation|lockstep|new-shapes|served)$ ]]; then
  models=${SLUICE_TRAFFIC:-$cache/traffic}
  "$root/perf/traffic/prepare.sh" "$models"
  "$root/dev" wheel
  "$models/venv/bin/pip" install --quiet --force-reinstall --no-deps "$root"/build/wheels/*.whl
  exec "$models/venv/bin/python" "$root/perf/traffic/${1/-/_}.py" "$models" "${@:2}"
fi

peers=${SLUICE_PEERS:-$cache/peers}
workloads=${SLUICE_WORKLOADS:-$cache/workloads}

if [[ -z ${SLUICE_PEERS:-} ]] && ! cmp -s {"$root/perf","$peers"}/requirements.txt; then
  python3 -m venv "$peers"
  "$peers/bin/pip" install --quiet --requirement "$root/perf/requirements.txt"
  # Its only other dependency is a telemetry package.
  "$peers/bin/pip" install --quiet --no-deps openvino==2026.5.1
  cp "$root/perf/requirements.txt" "$peers/"
fi

if [[ ${1:-} == chart ]]; then
  exec "$peers/bin/python" "$root/perf/chart.py" "$root"/docs/{performance.md,speed-up.svg}
fi

if [[ ${1:--} == -* ]]; then
  set -- small-dag branchy-loop lstm-loop towers encoder mobilenet-v2 resnet50 "$@"
fi
folders=()
while [[ ${1:--} != -* ]]; do
  if [[ -f $1/case.json ]]; then
    folders+=("$1")
  else
    folders+=("$workloads/$1")
    for format in tensorflow:pb onnx:onnx; do
      [[ -f $workloads/$1/model.${format#*:} ]] ||
        "$peers/bin/python" "$root/perf/make_workloads.py" "${format%:*}" "$workloads" "$1"
    done
  fi
  shift
done
exec "$peers/bin/python" "$root/perf/compare.py" "$root/build/sluice" "${folders[@]}" "$@"
