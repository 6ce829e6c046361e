// Matrix products and convolutions on one thread, for each instruction set that
// the machine has. `of_peak` is the share of that set's multiply-add peak,
// counting the arithmetic of a direct convolution, so Winograd's can exceed 1.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "graph/ops/conv/conv.h"
#include "graph/ops/linalg/matmul.h"
#include "perf/kernel_rig.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "perf/linalg_benchmark.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

// Runs independent multiply-adds on registers and returns their operations.
int64_t SpinMultiplyAdds(int64_t rounds) {
  constexpr int kChains = 12;
  Vector sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = hn::Iota(Floats(), i);
  const Vector half = hn::Set(Floats(), 0.5F);
  for (int64_t round = 0; round < rounds; ++round) {
    SLUICE_UNROLL for (Vector& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
  Vector total = half;
  SLUICE_UNROLL for (const Vector& sum : sums) total = hn::Add(total, sum);
  benchmark::DoNotOptimize(hn::GetLane(total));
  return 2 * kLanes * kChains * rounds;
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {
namespace {

HWY_EXPORT(SpinMultiplyAdds);

double PeakFlops() {
  double peak = 0;
  for (int attempt = 0; attempt < 200; ++attempt) {
    int64_t operations = 0;
    const double seconds = SecondsOf(
        [&] { operations = HWY_DYNAMIC_DISPATCH(SpinMultiplyAdds)(20'000); });
    peak = std::max(peak, static_cast<double>(operations) / seconds);
  }
  return peak;
}

// A node whose second input is constant.
struct Layer {
  std::string name;
  Operation operation;
  Shape input;
  Shape weights;
};

absl::Status Measure(benchmark::State& state, const Layer& layer) {
  std::vector<Tensor> inputs(2);
  ASSIGN_OR_RETURN(inputs[0], AllocateTensor(DType::kFloat32, layer.input));
  ASSIGN_OR_RETURN(inputs[1], AllocateTensor(DType::kFloat32, layer.weights));
  for (Tensor& input : inputs) {
    std::fill_n(input.mutable_data<char>(), input.bytes(), 0x3C);  // 0.0115
  }
  KernelRig rig;
  RETURN_IF_ERROR(rig.Prepare(layer.operation, inputs));

  const double peak = PeakFlops();
  // Like the peak, the fastest call: others only show the machine's other work.
  double fastest = HUGE_VAL;
  for (auto _ : state) {
    fastest = std::min(fastest, SecondsOf([&] { rig.Run().IgnoreError(); }));
  }
  const int64_t pixels = rig.output().size() / rig.output().shape().back();
  const double flops =
      static_cast<double>(2 * pixels * inputs[1].size()) / fastest;
  state.counters["GFLOPS"] = flops / 1e9;
  state.counters["of_peak"] = flops / peak;
  return absl::OkStatus();
}

Layer Dense(int64_t m, int64_t n, int64_t k) {
  return {
      absl::StrCat("MatMul/", m, "x", n, "x", k), ops::kMatMul, {m, k}, {k, n}};
}

// One input channel in the filter makes it depthwise.
Layer Conv(int64_t size, int64_t channels, int64_t stride,
           const Shape& filter) {
  return {absl::StrCat("Conv/", size, "x", size, "x", channels, "/",
                       ShapeString(filter), "/stride", stride),
          ops::kConv({.window = {.strides = {stride, stride},
                                 .padding = ops::Padding::kSameUpper}}),
          {1, size, size, channels},
          filter};
}

const bool kRegistered = [] {
  const Layer layers[] = {Dense(1, 256, 128),
                          Dense(32, 128, 128),
                          Dense(128, 1536, 384),
                          Dense(3136, 256, 64),
                          Conv(224, 3, 2, {7, 7, 3, 64}),
                          Conv(56, 64, 1, {3, 3, 64, 64}),
                          Conv(64, 32, 1, {5, 5, 32, 64}),
                          Conv(28, 256, 2, {3, 3, 256, 256}),
                          Conv(7, 512, 1, {3, 3, 512, 512}),
                          Conv(128, 16, 1, {5, 5, 16, 1}),
                          Conv(128, 8, 1, {3, 39, 8, 8}),
                          Conv(56, 144, 1, {3, 3, 1, 144})};
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    for (const Layer& layer : layers) {
      const auto run = [=](benchmark::State& state) {
        hwy::SetSupportedTargetsForTest(target);
        const absl::Status status = Measure(state, layer);
        if (!status.ok()) state.SkipWithError(status.ToString().c_str());
        hwy::SetSupportedTargetsForTest(0);
      };
      const std::string name =
          absl::StrCat(hwy::TargetName(target), "/", layer.name);
      benchmark::RegisterBenchmark(name.c_str(), run)
          ->Unit(benchmark::kMicrosecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace sluice::simd
#endif  // HWY_ONCE
