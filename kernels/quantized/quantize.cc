#include "graph/ops/quantized/quantize.h"

#include <cmath>

#include "kernels/kernel.h"
#include "kernels/simd/quantize.h"

namespace sluice {
namespace {

constexpr double kElementNs = 0.15;

void QuantizeInput(const KernelContext& c, const simd::Quantization& how) {
  const float* x = c.input(0).data<float>();
  uint8_t* out = c.output().mutable_data<uint8_t>();
  c.ParallelFor(c.input(0).size(), kElementNs, [&](int64_t begin, int64_t end) {
    simd::Quantize(x + begin, end - begin, how, out + begin);
  });
}

absl::Status RunQuantize(const KernelContext& c) {
  const Tensor& zero = c.input(2);
  QuantizeInput(c, {.scale = *c.input(1).data<float>(),
                    .zero = static_cast<int32_t>(IntAt(zero, 0)),
                    .lowest = zero.dtype() == DType::kInt8 ? -128 : 0});
  return absl::OkStatus();
}

absl::Status RunDynamicQuantize(const KernelContext& c) {
  const auto [low, high] =
      simd::BoundsWithZero(c.input(0).data<float>(), c.input(0).size());
  const float scale = low == high ? 1 : (high - low) / 255;
  // fmax turns the NaN of an infinite range into 0.
  const auto zero = static_cast<uint8_t>(
      std::nearbyint(std::fmin(std::fmax(-low / scale, 0.0F), 255.0F)));
  *c.output(1).mutable_data<float>() = scale;
  *c.output(2).mutable_data<uint8_t>() = zero;
  QuantizeInput(c, {.scale = scale, .zero = zero});
  return absl::OkStatus();
}

template <absl::Status (*kRun)(const KernelContext&)>
absl::StatusOr<Kernel> Prepare(const PrepareContext& p) {
  return Kernel{.run = kRun,
                .cost_ns = kElementNs * static_cast<double>(p.input(0).size()),
                .splits = true};
}

}  // namespace

void AddQuantizedQuantizeKernels(KernelRegistry& registry) {
  registry.Add(ops::kQuantize, Prepare<RunQuantize>);
  registry.Add(ops::kDynamicQuantize, Prepare<RunDynamicQuantize>);
}

}  // namespace sluice
