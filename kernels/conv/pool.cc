#include "kernels/simd/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/ops/conv/pool.h"
#include "graph/tensor/dtype_dispatch.h"
#include "kernels/linalg/products.h"

namespace sluice {
namespace {

// The window of one output pixel. Positions are in elements.
struct Pixel {
  simd::PixelGrid grid;
  int64_t first = 0;
  int64_t output = 0;
  // What a mean divides by.
  int64_t divisor = 1;
};

struct Pool;
using PoolPixel = void (*)(const Pool&, const KernelContext&, const Pixel&);

struct Pool {
  absl::Status operator()(const KernelContext& context) const {
    context.ParallelFor(
        context.output().size() / geometry.in_channels, pixel_ns,
        [&](int64_t begin, int64_t end) { Reduce(context, begin, end); });
    return absl::OkStatus();
  }

  void Reduce(const KernelContext& context, int64_t begin, int64_t end) const {
    const WindowAxis& x = geometry.window[2];
    while (begin < end) {
      Pixel row = {.grid = {.channels = geometry.in_channels}};
      int64_t rest = begin / x.output;
      int64_t stride = x.input * geometry.in_channels;
      for (int i = 1; i >= 0; --i) {
        Place(i, rest % geometry.window[i].output, stride, row);
        rest /= geometry.window[i].output;
        stride *= geometry.window[i].input;
      }
      row.first += rest * stride;
      for (int64_t at = begin % x.output; at < x.output && begin < end;) {
        Pixel pixel = row;
        Place(2, at, geometry.in_channels, pixel);
        pixel.output = begin * geometry.in_channels;
        if (std::ranges::min(pixel.grid.counts) == 0) {
          pixel.first = 0;
          pixel.grid.counts = {};
          pixel.divisor = 1;
        } else if (takes_runs && pixel.grid.counts[2] == x.taps) {
          const int64_t inside = x.OutputsInside(x.taps - 1).end;
          pixel.grid.windows = std::min(inside - at, end - begin);
          pixel.grid.step = x.stride * geometry.in_channels;
        }
        reduce(*this, context, pixel);
        at += pixel.grid.windows;
        begin += pixel.grid.windows;
      }
    }
  }

  // Narrows `pixel` to output position `at` of one axis.
  void Place(int i, int64_t at, int64_t stride, Pixel& pixel) const {
    const WindowAxis& axis = geometry.window[i];
    const WindowAxis::Range taps = axis.TapsInside(at);
    pixel.grid.counts[i] = taps.size();
    pixel.grid.strides[i] = axis.dilation * stride;
    if (taps.size() > 0) {
      pixel.first += (axis.Start(at) + taps.begin * axis.dilation) * stride;
    }
    pixel.divisor *=
        count_overhang ? axis.taps
        : count_padding
            ? axis.TapsWithin(at, -axis.pad_before, axis.input + axis.pad_after)
                  .size()
            : taps.size();
  }

  // The number that `order` gives to an element of the input.
  int64_t Index(int64_t element) const {
    const auto& [z, y, x] = geometry.window;
    const int64_t channels = geometry.in_channels;
    const int64_t pixels = z.input * y.input * x.input;
    if (order == ops::IndexOrder::kChannelsLast) return element;
    const int64_t within = element % (pixels * channels);
    if (order == ops::IndexOrder::kChannelsLastPerImage) return within;
    int64_t pixel = within / channels;
    if (order == ops::IndexOrder::kChannelsFirstReversed) {
      pixel =
          (pixel % x.input * y.input + pixel / x.input % y.input) * z.input +
          pixel / x.input / y.input;
    }
    return element - within + within % channels * pixels + pixel;
  }

  ops::WindowGeometry geometry;
  bool count_padding = false;
  bool count_overhang = false;
  bool skip_nans = false;
  int32_t zero = 0;
  ops::IndexOrder order = {};
  bool has_indices = false;
  PoolPixel reduce = nullptr;
  bool takes_runs = false;  // of windows that lie wholly inside their row
  double pixel_ns = 0;
};

template <typename Visit>
void ForEachElement(const Pixel& pixel, int64_t channel, Visit visit) {
  const auto& counts = pixel.grid.counts;
  const auto& strides = pixel.grid.strides;
  for (int64_t z = 0; z < counts[0]; ++z) {
    for (int64_t y = 0; y < counts[1]; ++y) {
      for (int64_t x = 0; x < counts[2]; ++x) {
        visit(pixel.first + z * strides[0] + y * strides[1] + x * strides[2] +
              channel);
      }
    }
  }
}

// A window wholly in the padding gives the lowest value, and the index -1.
template <typename T>
void Max(const Pool& pool, const KernelContext& context, const Pixel& pixel) {
  const T* input = context.input(0).data<T>();
  for (int64_t c = 0; c < pixel.grid.channels; ++c) {
    T best = std::numeric_limits<T>::lowest();
    int64_t where = -1;
    ForEachElement(pixel, c, [&](int64_t element) {
      const T x = input[element];
      if (pool.skip_nans ? x > best || (where < 0 && pool.has_indices)
                         : where < 0 || !(x <= best || std::isnan(best))) {
        best = x;
        where = element;
      }
    });
    context.output().mutable_data<T>()[pixel.output + c] = best;
    if (pool.has_indices) {
      context.output(1).mutable_data<int64_t>()[pixel.output + c] =
          where < 0 ? where : pool.Index(where);
    }
  }
}

void MaxOfFloats(const Pool& pool, const KernelContext& context,
                 const Pixel& pixel) {
  if (pixel.grid.counts[0] == 0) return Max<float>(pool, context, pixel);
  const auto max = pool.skip_nans ? simd::MaxNumberOfPixels : simd::MaxOfPixels;
  max(context.input(0).data<float>() + pixel.first, pixel.grid,
      context.output().mutable_data<float>() + pixel.output);
}

void MeanOfFloats(const Pool&, const KernelContext& context,
                  const Pixel& pixel) {
  simd::MeanOfPixels(context.input(0).data<float>() + pixel.first, pixel.grid,
                     static_cast<float>(pixel.divisor),
                     context.output().mutable_data<float>() + pixel.output);
}

void MeanOfDoubles(const Pool&, const KernelContext& context,
                   const Pixel& pixel) {
  const double* input = context.input(0).data<double>();
  for (int64_t c = 0; c < pixel.grid.channels; ++c) {
    double sum = 0;
    ForEachElement(pixel, c, [&](int64_t element) { sum += input[element]; });
    context.output().mutable_data<double>()[pixel.output + c] =
        sum / static_cast<double>(pixel.divisor);
  }
}

template <typename T>
void MaxOfBytes(const Pool&, const KernelContext& context, const Pixel& pixel) {
  const T* input = context.input(0).data<T>();
  T* best = context.output().mutable_data<T>() + pixel.output;
  const int64_t channels = pixel.grid.channels;
  std::fill_n(best, channels, std::numeric_limits<T>::lowest());
  ForEachElement(pixel, 0, [=](int64_t first) {
    for (int64_t c = 0; c < channels; ++c) {
      best[c] = std::max(best[c], input[first + c]);
    }
  });
}

template <typename T>
void MeanOfBytes(const Pool& pool, const KernelContext& context,
                 const Pixel& pixel) {
  constexpr int64_t kAtOnce = 64;
  const T* input = context.input(0).data<T>();
  float* means = context.output().mutable_data<float>() + pixel.output;
  for (int64_t left = 0; left < pixel.grid.channels; left += kAtOnce) {
    const int64_t count = std::min(kAtOnce, pixel.grid.channels - left);
    int64_t sums[kAtOnce] = {};
    ForEachElement(pixel, left, [&, zero = pool.zero](int64_t first) {
      for (int64_t c = 0; c < count; ++c) sums[c] += input[first + c] - zero;
    });
    for (int64_t c = 0; c < count; ++c) {
      means[left + c] =
          static_cast<float>(sums[c]) / static_cast<float>(pixel.divisor);
    }
  }
}

PoolPixel FindReduction(const Op& op, DType dtype) {
  PoolPixel reduce = nullptr;
  Dispatch(TypeList<int8_t, uint8_t>(), dtype, [&]<typename T>() {
    if (&op == &ops::kMaxPool) reduce = MaxOfBytes<T>;
    if (&op == &ops::kAverageOfBytes) reduce = MeanOfBytes<T>;
  });
  if (reduce != nullptr || &op == &ops::kAverageOfBytes) return reduce;
  if (&op == &ops::kAveragePool) {
    if (dtype == DType::kFloat32) return MeanOfFloats;
    return dtype == DType::kFloat64 ? MeanOfDoubles : nullptr;
  }
  if (&op == &ops::kMaxPool && dtype == DType::kFloat32) return MaxOfFloats;
  Dispatch(kRealTypes, dtype, [&]<typename T>() { reduce = Max<T>; });
  return reduce;
}

absl::StatusOr<Kernel> PreparePool(const PrepareContext& context) {
  const auto& attrs = context.attrs<ops::PoolAttrs>();
  const DType dtype = context.input(0).dtype;
  Pool pool = {.count_padding = attrs.count_include_pad,
               .count_overhang = attrs.count_overhang,
               .skip_nans = attrs.skip_nans,
               .zero = attrs.zero,
               .order = attrs.index_order,
               .has_indices = context.num_outputs() > 1,
               .reduce = FindReduction(context.op(), dtype)};
  pool.takes_runs = pool.reduce == MaxOfFloats || pool.reduce == MeanOfFloats;
  if (pool.reduce == nullptr) return context.UnsupportedDType(dtype);
  if (context.output().size() == 0) return EmptyKernel();
  ASSIGN_OR_RETURN(pool.geometry, ops::PoolGeometry(attrs, context.input(0)));
  const int64_t channels = pool.geometry.in_channels;
  const int64_t pixels = context.output().size() / channels;
  pool.pixel_ns = 10 + static_cast<double>(pool.geometry.taps()) *
                           static_cast<double>(CeilDiv(channels, 16));
  return Kernel{.run = pool,
                .cost_ns = pool.pixel_ns * static_cast<double>(pixels),
                .splits = true};
}

}  // namespace

void AddConvPoolKernels(KernelRegistry& registry) {
  registry.Add(ops::kMaxPool, PreparePool);
  registry.Add(ops::kMaxPoolWithIndices, PreparePool);
  registry.Add(ops::kAveragePool, PreparePool);
  registry.Add(ops::kAverageOfBytes, PreparePool);
}

}  // namespace sluice
