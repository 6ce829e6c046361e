// Softmax, LayerNorm and local response normalisation.

#include "graph/ops/math/normalize.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/ops/math/elementwise.h"
#include "kernels/math/binary_map.h"
#include "kernels/math/split.h"

namespace sluice {
namespace {

using simd::Lines;

template <bool kLog>
void SoftmaxOfDoubles(const void* in, const Lines& lines, void* out) {
  const int64_t end = lines.length * lines.stride;
  for (int64_t j = 0; j < lines.count; ++j) {
    const double* x = static_cast<const double*>(in) + j * lines.step;
    double* y = static_cast<double*>(out) + j * lines.step;
    double largest = x[0];
    for (int64_t i = 0; i < end; i += lines.stride)
      largest = std::max(largest, x[i]);
    // Without the 1 of a largest element, which would swallow small terms.
    double rest = 0;
    double ties = -1;
    for (int64_t i = 0; i < end; i += lines.stride) {
      const double shifted = x[i] - largest;
      (shifted == 0 ? ties : rest) += std::exp(shifted);
    }
    rest += ties;
    const double log_sum = kLog ? std::log1p(rest) : 0;
    for (int64_t i = 0; i < end; i += lines.stride) {
      y[i] = kLog ? x[i] - largest - log_sum
                  : std::exp(x[i] - largest) / (1 + rest);
    }
  }
}

absl::StatusOr<Kernel> PrepareSoftmax(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::SoftmaxAttrs>();
  const TensorInfo& x = p.input(0);
  if (x.size() == 0) return EmptyKernel();
  const AxisSplit axis(x.shape(), attrs.axis, attrs.to_end);
  const bool is_log = &p.op() == &ops::kLogSoftmax;
  const bool is_float = x.dtype == DType::kFloat32;
  const simd::FloatReductions floats = simd::FindFloatReductions();
  const simd::MapLines softmax =
      is_float ? (is_log ? floats.log_softmax : floats.softmax)
               : (is_log ? SoftmaxOfDoubles<true> : SoftmaxOfDoubles<false>);
  return SplitKernel(
      axis.lines(), axis.lines_at_once(),
      4 + axis.length * (is_float ? 0.2 : 10), InputMask(0),
      [axis, softmax, size = DTypeSize(x.dtype)](const KernelContext& c,
                                                 int64_t begin, int64_t end) {
        axis.ForEachGroup(begin, end, [&](int64_t line, const Lines& lines) {
          const int64_t start = axis.StartOf(line);
          softmax(At(c.input(0).data(), start, size), lines,
                  At(c.output().mutable_data(), start, size));
        });
      });
}

void NormalizeDoubles(const void* in, int64_t rows, int64_t n,
                      const simd::Normalization& how, void* out) {
  const double* scale = static_cast<const double*>(how.scale);
  const double* bias = static_cast<const double*>(how.bias);
  const double* x = static_cast<const double*>(in);
  double* y = static_cast<double*>(out);
  for (int64_t j = 0; j < rows; ++j, x += n, y += n) {
    double mean = 0;
    for (int64_t i = 0; i < n && how.centers; ++i) mean += x[i];
    mean /= n;
    double squares = 0;
    for (int64_t i = 0; i < n; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double factor = 1 / std::sqrt(squares / n + how.epsilon);
    for (int64_t i = 0; i < n; ++i) {
      y[i] = (x[i] - mean) * factor * (scale ? scale[i] : 1) +
             (bias ? bias[i] : 0);
    }
  }
}

class LayerNorm {
 public:
  LayerNorm(const PrepareContext& p, int64_t length)
      : normalize_(p.input(0).dtype == DType::kFloat32
                       ? simd::FindFloatReductions().normalize
                       : NormalizeDoubles),
        how_{p.attrs<ops::LayerNormAttrs>().epsilon,
             !p.attrs<ops::LayerNormAttrs>().rms},
        length_(length),
        row_bytes_(length * DTypeSize(p.input(0).dtype)) {
    const auto is_row = [&](const TensorInfo& factor) {
      const BroadcastPattern pattern(factor, p.output().shape());
      return factor.size() == length && pattern.run() == length &&
             !pattern.repeats();
    };
    if (p.num_inputs() > 1 && !is_row(p.input(1))) {
      multiply_.emplace(ops::kMul, p.output(), p.input(1), p.output());
    }
    if (p.num_inputs() > 2 && (multiply_ || !is_row(p.input(2)))) {
      add_.emplace(ops::kAdd, p.output(), p.input(2), p.output());
    }
  }

  void operator()(const KernelContext& c, int64_t begin, int64_t end) const {
    const void* scale = c.num_inputs() > 1 ? c.input(1).data() : nullptr;
    const void* bias = c.num_inputs() > 2 ? c.input(2).data() : nullptr;
    simd::Normalization how = how_;
    if (!multiply_) how.scale = scale;
    if (!add_) how.bias = bias;
    void* y = c.output().mutable_data();
    // Further passes find their rows still in the cache.
    const int64_t group =
        multiply_ || add_ ? 1 + 16384 / row_bytes_ : end - begin;
    for (; begin < end; begin += group) {
      const int64_t rows = std::min(group, end - begin);
      normalize_(At(c.input(0).data(), begin, row_bytes_), rows, length_, how,
                 At(y, begin, row_bytes_));
      const int64_t from = begin * length_;
      const int64_t to = from + rows * length_;
      if (multiply_) multiply_->Run(y, scale, y, from, to);
      if (add_) add_->Run(y, bias, y, from, to);
    }
  }

 private:
  simd::NormalizeRows normalize_;
  simd::Normalization how_;
  int64_t length_;
  size_t row_bytes_;
  // For a scale or a bias that is not simply one row.
  std::optional<BinaryMap> multiply_;
  std::optional<BinaryMap> add_;
};

absl::StatusOr<Kernel> PrepareLayerNorm(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const AxisSplit axis(p.input(0).shape(), p.attrs<ops::LayerNormAttrs>().axis,
                       true);
  // A scale or a bias as large as x may be x, and is read after y is written.
  uint32_t in_place = InputMask(0);
  for (int i = 1; i < p.num_inputs(); ++i) {
    if (!p.value(i) && p.input(i).size() == p.output().size()) in_place = 0;
  }
  return SplitKernel(axis.outer, 1, 10 + axis.length * 0.15, in_place,
                     LayerNorm(p, axis.length));
}

template <typename T>
Kernel LocalResponseNorm(const AxisSplit& axis,
                         const ops::LocalResponseNormAttrs& attrs) {
  const int64_t before = std::min(attrs.before, axis.length);
  const int64_t after = std::min(attrs.after, axis.length);
  const auto bias = static_cast<T>(attrs.bias);
  const auto alpha = static_cast<T>(attrs.alpha);
  const auto beta = static_cast<T>(attrs.beta);
  const auto power = [beta](T base) {
    // AlexNet and its heirs use these two.
    if (beta == T{0.5}) return std::sqrt(base);
    if (beta == T{0.75}) return std::sqrt(base * std::sqrt(base));
    return std::pow(base, beta);
  };
  return SplitKernel(
      axis.outer * axis.length, 1, axis.inner * (4 + (before + after) * 0.5), 0,
      [=](const KernelContext& c, int64_t begin, int64_t end) {
        const T* x = c.input(0).data<T>();
        T* y = c.output().mutable_data<T>();
        for (int64_t row = begin; row < end; ++row) {
          const int64_t position = row % axis.length;
          const int64_t first = -std::min(before, position);
          const int64_t last = std::min(after, axis.length - 1 - position);
          for (int64_t at = row * axis.inner; at < (row + 1) * axis.inner;
               ++at) {
            T squares = 0;
            for (int64_t i = first; i <= last; ++i) {
              squares += x[at + i * axis.inner] * x[at + i * axis.inner];
            }
            y[at] = x[at] / power(bias + alpha * squares);
          }
        }
      });
}

absl::StatusOr<Kernel> PrepareLocalResponseNorm(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::LocalResponseNormAttrs>();
  if (p.output().size() == 0) return EmptyKernel();
  const AxisSplit axis(p.input(0).shape(), attrs.axis);
  return p.input(0).dtype == DType::kFloat32
             ? LocalResponseNorm<float>(axis, attrs)
             : LocalResponseNorm<double>(axis, attrs);
}

}  // namespace

void AddMathNormalizeKernels(KernelRegistry& registry) {
  registry.Add(ops::kSoftmax, PrepareSoftmax);
  registry.Add(ops::kLogSoftmax, PrepareSoftmax);
  registry.Add(ops::kLayerNorm, PrepareLayerNorm);
  registry.Add(ops::kLocalResponseNorm, PrepareLocalResponseNorm);
}

}  // namespace sluice
