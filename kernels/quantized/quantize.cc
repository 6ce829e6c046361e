#include "graph/ops/quantized/quantize.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/array/geometry.h"
#include "kernels/array/elements.h"
#include "kernels/kernel.h"
#include "kernels/simd/ceil_div.h"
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

// Element `at` of the scale and of the zero point that are inputs i and i + 1.
simd::Quantization QuantizationOf(const KernelContext& c, int i,
                                  int64_t at = 0) {
  const Tensor& zero = c.input(i + 1);
  const uint8_t byte = zero.data<uint8_t>()[zero.rank() == 0 ? 0 : at];
  const bool is_signed = zero.dtype() == DType::kInt8;
  return {.scale = c.input(i).data<float>()[at],
          .zero = is_signed ? static_cast<int8_t>(byte) : byte,
          .lowest = is_signed ? -128 : 0};
}

absl::Status RunQuantize(const KernelContext& c) {
  QuantizeInput(c, QuantizationOf(c, 1));
  return absl::OkStatus();
}

void DequantizeRun(const KernelContext& c, int64_t begin, int64_t end,
                   int64_t scale) {
  simd::Dequantize(c.input(0).data<uint8_t>() + begin, end - begin,
                   QuantizationOf(c, 1, scale),
                   c.output().mutable_data<float>() + begin);
}

absl::Status RunDequantize(const KernelContext& c) {
  c.ParallelFor(c.input(0).size(), kElementNs, [&](int64_t begin, int64_t end) {
    DequantizeRun(c, begin, end, 0);
  });
  return absl::OkStatus();
}

// Bytes from `at` on, with a scale and a zero point each from `first` on.
template <typename Byte>
void DequantizeEach(const KernelContext& c, int64_t at, int64_t count,
                    int64_t first) {
  const Byte* x = c.input(0).data<Byte>() + at;
  const float* scales = c.input(1).data<float>() + first;
  const int64_t zero_step = c.input(2).rank() == 0 ? 0 : 1;
  const Byte* zeros = c.input(2).data<Byte>() + first * zero_step;
  float* out = c.output().mutable_data<float>() + at;
  for (int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<float>(x[i] - zeros[i * zero_step]) * scales[i];
  }
}

struct DequantizeAlong {
  absl::Status operator()(const KernelContext& c) const {
    c.ParallelFor(x.outer * x.length, static_cast<double>(x.inner),
                  [&](int64_t begin, int64_t end) {
                    while (begin < end) begin += Rows(c, begin, end - begin);
                  });
    return absl::OkStatus();
  }

  // A row is the elements that differ only in the axes after the scales' own.
  // Returns how many it did, from one to `most`.
  int64_t Rows(const KernelContext& c, int64_t row, int64_t most) const {
    const auto each = c.input(2).dtype() == DType::kInt8
                          ? DequantizeEach<int8_t>
                          : DequantizeEach<uint8_t>;
    const int64_t index = row % x.length;
    const int64_t span = std::max<int64_t>(block, 1);
    const int64_t scale =
        block == 0
            ? index
            : row / x.length * simd::CeilDiv(x.length, block) + index / block;
    most = std::min(most, x.length - index);
    if (block == 0 && x.inner == 1) {
      each(c, row, most, scale);
      return most;
    }
    if (block > 0 && x.inner > 1) {
      each(c, row * x.inner, x.inner, scale * x.inner);
      return 1;
    }
    const int64_t rows = std::min(most, span - index % span);
    DequantizeRun(c, row * x.inner, (row + rows) * x.inner, scale);
    return rows;
  }

  array::AroundAxis x;
  int64_t block;
};

absl::StatusOr<Kernel> PrepareDequantizeAlong(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::DequantizeAttrs>();
  const TensorInfo& x = p.input(0);
  if (x.size() == 0) return EmptyKernel();
  const array::AroundAxis around(x.shape(),
                                 ops::AxisFromFront(attrs.axis, x.rank()));
  return Kernel{.run = DequantizeAlong{around, attrs.block},
                .cost_ns = static_cast<double>(x.size()),
                .splits = true};
}

absl::StatusOr<Kernel> PrepareQuantizedAdd(const PrepareContext& p) {
  const auto run = [attrs = p.attrs<ops::QuantizedAddAttrs>()](
                       const KernelContext& c) {
    const simd::QuantizedSum how = {QuantizationOf(c, 1), QuantizationOf(c, 4),
                                    QuantizationOf(c, 6), attrs.rectifies};
    c.ParallelFor(
        c.output().size(), kElementNs, [&](int64_t begin, int64_t end) {
          simd::AddQuantized(c.input(0).data<uint8_t>() + begin,
                             c.input(3).data<uint8_t>() + begin, end - begin,
                             how, c.output().mutable_data<uint8_t>() + begin);
        });
    return absl::OkStatus();
  };
  return Kernel{.run = run,
                .cost_ns = kElementNs * static_cast<double>(p.output().size()),
                .splits = true,
                .in_place = InputMask(0, 3)};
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
  registry.Add(ops::kDequantize, Prepare<RunDequantize>);
  registry.Add(ops::kDequantizeAlong, PrepareDequantizeAlong);
  registry.Add(ops::kQuantizedAdd, PrepareQuantizedAdd);
  registry.Add(ops::kDynamicQuantize, Prepare<RunDynamicQuantize>);
}

}  // namespace sluice
