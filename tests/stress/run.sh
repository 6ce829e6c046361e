#!/usr/bin/env bash
# Random graphs and fuzzers under sanitizers.
#
#   run.sh           1,000,000 graphs, ten minutes of each fuzzer, and what --peers
#                    and --sanitize run
#   run.sh --sanitize [GRAPHS]   the scheduler's and the service's tests and 20,000
#                    graphs under each sanitizer, with all that they reach instrumented
#   run.sh --peers   50,000 ONNX files and 10,000 GraphDefs beside their runtimes
#   run.sh --short   the scheduler's tests, the version swap, gangs and 300 graphs,
#                    with only the engine's core instrumented
#   run.sh --soak [SECONDS]   mixed load on the server, ten minutes by default
#   run.sh --fuzz TARGET [SECONDS]   one of: npy pb pbtxt onnx saved http grpc c
#
# Needs a configured build/; `./dev stress` sees to that.
set -euo pipefail
cd "$(dirname "$0")/../.."
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 CCACHE_SLOPPINESS=pch_defines,time_macros

declare -A flags=(
  [asan]="-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
  [tsan]="-fsanitize=thread"
)
export TSAN_OPTIONS=halt_on_error=1:suppressions=$PWD/tests/stress/tsan.supp
export UBSAN_OPTIONS=print_stacktrace=1
export ASAN_OPTIONS=allocator_may_return_null=1
instrumented=all

# build SANITIZER TARGET...
build() {
  cmake -S . -B "build-$1" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Sanitize \
    -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_CXX_FLAGS="-O1 -DNDEBUG -Xclang -fno-pch-timestamp ${flags[$1]}" \
    -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld \
    -DCMAKE_PROJECT_sluice_INCLUDE="$PWD/tests/stress/sanitize.cmake" \
    -DSLUICE_INSTRUMENT=$instrumented >/dev/null
  cmake --build "build-$1" --target "${@:2}"
}

# fuzz TARGET SECONDS. Its corpus and findings stay in build-asan/fuzz/TARGET.
fuzz() (
  seeds=$PWD/tests/stress/fuzz/seeds/$1
  mkdir -p "build-asan/fuzz/$1/corpus"
  cd "build-asan/fuzz/$1"
  SLUICE_FUZZ=$1 ../../sluice-fuzz corpus "$seeds" -max_total_time="$2" \
    -timeout=60 -rss_limit_mb=4096 -malloc_limit_mb=1000000 -print_final_stats=1
)

compare_with_peers() {
  cmake --build build --target sluice-worker
  python3 tests/differential/onnx_graphs.py build/sluice-worker --graphs 50000
  python3 tests/differential/onnx_fused.py build/sluice-worker --graphs 10000
  python3 tests/differential/graph_defs.py build/sluice-worker --graphs 10000
}

# sanitize GRAPHS
sanitize() {
  cmake --build build --target sluice_kernels
  for sanitizer in asan tsan; do
    local instrumented=all
    [[ $sanitizer == asan ]] || instrumented=stressed
    build $sanitizer sluice-stress scheduler_tests serving_tests
    for tests in scheduler_tests serving_tests; do build-$sanitizer/$tests --gtest_brief=1; done
    build-$sanitizer/sluice-stress --graphs "$1"
  done
}

case ${1:-} in
  "")
    compare_with_peers
    cmake --build build --target sluice-stress
    build/sluice-stress --graphs 1000000
    sanitize 20000
    build asan sluice-fuzz
    for target in npy pb pbtxt onnx saved http grpc c; do fuzz $target 600; done
    ;;
  --short)
    cmake --build build --target sluice_kernels
    instrumented=core
    # Code without ASan cannot keep up the poisoning of Abseil's containers.
    ASAN_OPTIONS+=:allow_user_poisoning=0
    build asan sluice-stress scheduler_tests
    build tsan sluice-stress scheduler_tests serving_tests
    for sanitizer in asan tsan; do
      build-$sanitizer/scheduler_tests --gtest_brief=1
      build-$sanitizer/sluice-stress --graphs 300
    done
    build-tsan/serving_tests --gtest_brief=1 --gtest_filter='*Swaps*:Lockstep*'
    ;;
  --sanitize) sanitize "${2:-20000}" ;;
  --peers) compare_with_peers ;;
  --soak)
    cmake --build build --target sluice
    python3 tests/runtime/server/soak.py "${@:2}"
    ;;
  --fuzz)
    build asan sluice-fuzz
    fuzz "${2:?which target?}" "${3:-600}"
    ;;
  *)
    sed -n '2,/^set/s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
