// Resize and ScaleAndTranslate. Every filter is separable, so they resample one
// axis at a time.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "graph/tensor/dtype_dispatch.h"
#include "kernels/array/elements.h"
#include "kernels/image/filters.h"

namespace sluice {
namespace image {
namespace {

using array::AroundAxis;
using array::Mover;
using Tap = AxisFilter::Tap;

// Resamples one axis: [outer, in, inner] becomes [outer, out, inner].
struct Pass {
  // Computes the rows [begin, end) of the outer * out.
  using Rows = void (*)(const Pass&, const Tensor& x, const Tensor& outside,
                        Tensor& y, int64_t begin, int64_t end);

  int64_t rows() const { return around.outer * filter.out(); }

  AxisFilter filter;
  AroundAxis around;
  Shape result;
  double row_ns;
};

// Calls visit(row, where its slab of x starts, its taps).
template <typename Visit>
void ForEachRow(const Pass& pass, int64_t begin, int64_t end, Visit visit) {
  const AxisFilter& filter = pass.filter;
  const int64_t out = filter.out();
  const int64_t slab_size = filter.in * pass.around.inner;
  int64_t slab = begin / out * slab_size;
  for (int64_t row = begin, i = begin % out; row < end; ++row) {
    visit(row, slab,
          absl::MakeConstSpan(filter.taps.data() + filter.first[i],
                              filter.taps.data() + filter.first[i + 1]));
    if (++i == out) i = 0, slab += slab_size;
  }
}

void PickRows(const Pass& pass, const Tensor& x, const Tensor& outside,
              Tensor& y, int64_t begin, int64_t end) {
  const Mover mover(x.dtype());
  const int64_t n = pass.around.inner;
  ForEachRow(pass, begin, end,
             [&, from = x.data(), to = y.mutable_data()](
                 int64_t row, int64_t slab, absl::Span<const Tap> taps) {
               if (taps.empty())
                 return mover.Fill(outside.data(), to, row * n, n);
               mover.Copy(from, slab + taps[0].index * n, to, row * n, n);
             });
}

// Two taps at a time, which is all of them for a linear filter.
template <typename T>
[[gnu::always_inline]] inline void Blend(const T* __restrict x,
                                         absl::Span<const Tap> taps, int64_t n,
                                         T* __restrict y) {
  for (size_t k = 0; k < taps.size(); k += 2) {
    const bool paired = k + 1 < taps.size();
    const T* a = x + taps[k].index * n;
    const T* b = x + taps[k + paired].index * n;
    const T u = taps[k].weight;
    const T v = paired ? taps[k + 1].weight : 0;
    if (k == 0) {
      for (int64_t j = 0; j < n; ++j) y[j] = a[j] * u + b[j] * v;
    } else {
      for (int64_t j = 0; j < n; ++j) y[j] += a[j] * u + b[j] * v;
    }
  }
}

// kInner is 0, or the length of rows too short to be worth a vector loop.
template <typename T, int kInner>
void BlendRows(const Pass& pass, const Tensor& x, const Tensor& outside,
               Tensor& y, int64_t begin, int64_t end) {
  ForEachRow(pass, begin, end,
             [&, from = x.data<T>(), to = y.mutable_data<T>()](
                 int64_t row, int64_t slab, absl::Span<const Tap> taps) {
               const int64_t n = kInner > 0 ? kInner : pass.around.inner;
               if (taps.empty())
                 std::fill_n(to + row * n, n, *outside.data<T>());
               Blend(from + slab, taps, n, to + row * n);
             });
}

// Integers are blended as float64, and then rounded.
void Widen(const Tensor& x, Tensor& y) {
  Dispatch(kIntegerTypes, x.dtype(), [&]<typename T>() {
    std::copy_n(x.data<T>(), x.size(), y.mutable_data<double>());
  });
}

// The weights are floats, so a blend of equal values can fall just short.
constexpr double kSlack = 1e-4;

void Narrow(const Tensor& x, bool truncate, Tensor& y) {
  Dispatch(kIntegerTypes, y.dtype(), [&]<typename T>() {
    using Limits = std::numeric_limits<T>;
    std::ranges::transform(
        x.values<double>(), y.mutable_data<T>(), [truncate](double v) {
          v = truncate ? std::trunc(v + std::copysign(kSlack, v))
                       : std::nearbyint(v);
          if (v >= static_cast<double>(Limits::max())) return Limits::max();
          return v > Limits::min() ? static_cast<T>(v) : Limits::min();
        });
  });
}

struct Resampler {
  Pass::Rows RowsFor(const Pass& pass) const {
    if (picks) return PickRows;
    if (outside.dtype() == DType::kFloat64) return BlendRows<double, 0>;
    return pass.around.inner == 1   ? &BlendRows<float, 1>
           : pass.around.inner == 3 ? &BlendRows<float, 3>
                                    : &BlendRows<float, 0>;
  }

  absl::Status operator()(const KernelContext& c) const {
    const DType dtype = outside.dtype();
    const bool converts = dtype != c.input(0).dtype();
    Tensor x = c.input(0);
    if (converts) {
      ASSIGN_OR_RETURN(x, c.Temporary(dtype, x.shape()));
      Widen(c.input(0), x);
    }
    for (const Pass& pass : passes) {
      Tensor y = c.output();
      if (converts || &pass != &passes.back()) {
        ASSIGN_OR_RETURN(y, c.Temporary(dtype, pass.result));
      }
      c.ParallelFor(pass.rows(), pass.row_ns, [&](int64_t begin, int64_t end) {
        RowsFor(pass)(pass, x, outside, y, begin, end);
      });
      x = std::move(y);
    }
    if (converts) Narrow(x, truncate, c.output());
    return absl::OkStatus();
  }

  bool picks;      // whether outputs are copies of single inputs
  Tensor outside;  // a scalar of the dtype that the passes work in
  bool truncate;
  std::vector<Pass> passes;
};

absl::StatusOr<Kernel> Resampling(const PrepareContext& p,
                                  std::vector<AxisFilter> filters, bool picks,
                                  double extrapolation, bool truncate) {
  DType dtype = p.input(0).dtype;
  if (!picks && IsInteger(dtype)) dtype = DType::kFloat64;
  if (!picks && !IsFloat(dtype)) return p.UnsupportedDType(dtype);
  Resampler resampler{picks, ScalarOf(dtype, extrapolation), truncate};
  if (!IsPlain(dtype)) {
    ASSIGN_OR_RETURN(resampler.outside, Tensor::Zeros(dtype, {}));
  }
  // Shrink first and grow last, so that the long rows of the outer axes are the
  // ones that meet the most data.
  std::ranges::sort(filters, {}, [](const AxisFilter& filter) {
    const bool grows = filter.out() > filter.in;
    return std::pair(grows, grows ? -filter.axis : filter.axis);
  });
  Kernel kernel{.splits = true};
  Shape dims = p.input(0).shape();
  for (AxisFilter& filter : filters) {
    const AroundAxis around(dims, filter.axis);
    dims[filter.axis] = filter.out();
    const double taps = static_cast<double>(filter.taps.size()) /
                        static_cast<double>(filter.out());
    const Pass& pass = resampler.passes.emplace_back(
        Pass{std::move(filter), around, dims,
             taps * Mover(dtype).Nanoseconds(around.inner)});
    kernel.cost_ns += static_cast<double>(pass.rows()) * pass.row_ns;
  }
  kernel.run = std::move(resampler);
  return kernel;
}

absl::StatusOr<Kernel> PrepareResize(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ResizeAttrs>();
  if (p.output().size() == 0) return EmptyKernel();
  ASSIGN_OR_RETURN(const auto axes,
                   ops::ResizedAxes(attrs, p.input(0).shape(), p.value(1)));
  const bool cropped =
      p.num_inputs() > 2 && attrs.coordinates == ops::Coordinates::kRegion;
  std::vector<AxisFilter> filters;
  for (int i = 0; i < axes.size(); ++i) {
    Region region;
    if (cropped) {
      region = {static_cast<float>(DoubleAt(*p.value(2), i)),
                static_cast<float>(DoubleAt(*p.value(2), i + axes.size()))};
    }
    if (axes[i].in == axes[i].out && axes[i].scale == 1 && region.start == 0 &&
        region.end == 1) {
      continue;
    }
    ASSIGN_OR_RETURN(filters.emplace_back(),
                     ResizeFilter(attrs, axes[i], region));
  }
  if (filters.empty()) {
    return Kernel{.run =
                      [](const KernelContext& c) {
                        array::CopyUnlessInPlace(c);
                        return absl::OkStatus();
                      },
                  .in_place = InputMask(0)};
  }
  return Resampling(p, std::move(filters),
                    attrs.interpolation == ops::Interpolation::kNearest,
                    attrs.extrapolation, attrs.truncate);
}

absl::StatusOr<Kernel> PrepareScaleAndTranslate(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  std::vector<AxisFilter> filters;
  for (const int i : {0, 1}) {
    const ops::ResizedAxis axis{i + 1, p.input(0).dim(i + 1),
                                p.output().dim(i + 1),
                                static_cast<float>(DoubleAt(*p.value(2), i))};
    ASSIGN_OR_RETURN(
        filters.emplace_back(),
        TranslatingFilter(p.attrs<ops::ScaleAndTranslateAttrs>(), axis,
                          static_cast<float>(DoubleAt(*p.value(3), i))));
  }
  return Resampling(p, std::move(filters), /*picks=*/false, /*extrapolation=*/0,
                    /*truncate=*/false);
}

}  // namespace
}  // namespace image

void AddImageResizeKernels(KernelRegistry& registry) {
  registry.Add(ops::kResize, image::PrepareResize);
  registry.Add(ops::kScaleAndTranslate, image::PrepareScaleAndTranslate);
}

}  // namespace sluice
