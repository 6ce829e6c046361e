// Fft, InverseRealFft and Frame.

#include <algorithm>

#include "graph/ops/signal/signal.h"
#include "kernels/array/strided_copy.h"
#include "kernels/signal/for_each_signal.h"
#include "kernels/signal/on_first_use.h"

namespace sluice {
namespace fourier {
namespace {

using array::AroundAxis;

template <typename T>
class Transformer {
 public:
  Transformer(const PrepareContext& p, int axis, int64_t n)
      : in_(p.input(0).shape(), axis),
        out_length_(p.output().dim(axis)),
        n_(n),
        real_input_(!IsComplex(p.input(0).dtype)),
        real_output_(&p.op() == &ops::kInverseRealFft),
        inverse_(real_output_ || p.attrs<ops::FftAttrs>().inverse) {}

  absl::Status operator()(const KernelContext& c) const {
    Pacer pacer(c);
    return real_input_ && !real_output_ ? Run(c, real_fft_.Get(n_, pacer))
                                        : Run(c, fft_.Get(n_, pacer));
  }

 private:
  template <typename AnyFft>
  absl::Status Run(const KernelContext& c, const AnyFft& fft) const {
    return ForEachSignal(c, in_.outer * in_.inner, fft.work_size(),
                         [&](int64_t signal, Complex* work, Pacer& pacer) {
                           const int64_t row = signal / in_.inner;
                           const int64_t column = signal % in_.inner;
                           Transform(fft, c.input(0).data<T>(),
                                     row * in_.length * in_.inner + column,
                                     work, pacer);
                           Store(work, c.output().mutable_data<T>(),
                                 row * out_length_ * in_.inner + column);
                         });
  }

  // Makes the upper half of the bins those of a real signal.
  void Mirror(Complex* bins, int64_t count) const {
    for (int64_t k = n_ / 2 + 1; k < count; ++k) {
      bins[k] = std::conj(bins[n_ - k]);
    }
  }

  void Transform(const RealFft& fft, const T* x, int64_t start, Complex* work,
                 Pacer& pacer) const {
    fft.Run(
        [&](int64_t i) {
          return i < in_.length ? x[start + i * in_.inner] : 0;
        },
        work, pacer);
    Mirror(work, out_length_);
  }

  // The inverse is the forward transform between two conjugations.
  void Transform(const Fft& fft, const T* x, int64_t start, Complex* work,
                 Pacer& pacer) const {
    const int64_t given = std::min(n_, in_.length);
    for (int64_t i = 0; i < given; ++i) {
      const int64_t at = start + i * in_.inner;
      work[i] = real_input_ ? x[at] : Complex(x[2 * at], x[2 * at + 1]);
      if (inverse_) work[i] = std::conj(work[i]);
    }
    std::fill(work + given, work + n_, 0);
    if (real_output_) Mirror(work, n_);
    fft.Run(work, pacer);
  }

  void Store(const Complex* bins, T* y, int64_t start) const {
    const double scale = inverse_ ? 1 / static_cast<double>(n_) : 1;
    for (int64_t i = 0; i < out_length_; ++i) {
      const int64_t at = start + i * in_.inner;
      const Complex bin = (inverse_ ? std::conj(bins[i]) : bins[i]) * scale;
      if (real_output_) {
        y[at] = static_cast<T>(bin.real());
      } else {
        y[2 * at] = static_cast<T>(bin.real());
        y[2 * at + 1] = static_cast<T>(bin.imag());
      }
    }
  }

  AroundAxis in_;
  int64_t out_length_;
  int64_t n_;
  bool real_input_;
  bool real_output_;
  bool inverse_;
  OnFirstUse<Fft> fft_;  // one of these two
  OnFirstUse<RealFft> real_fft_;
};

absl::StatusOr<Kernel> PrepareTransform(const PrepareContext& p) {
  const TensorInfo& y = p.output();
  if (y.size() == 0) return EmptyKernel();
  const int axis = ops::AxisFromFront(
      &p.op() == &ops::kFft ? p.attrs<ops::FftAttrs>().axis
                            : p.attrs<ops::InverseRealFftAttrs>().axis,
      y.rank());
  const int64_t n = p.num_inputs() > 1      ? IntAt(*p.value(1), 0)
                    : &p.op() == &ops::kFft ? p.input(0).dim(axis)
                                            : y.dim(axis);
  RETURN_IF_ERROR(CheckLength(n));
  const int64_t signals = y.size() / y.dim(axis);
  Kernel kernel{.cost_ns = static_cast<double>(signals) * Nanoseconds(n),
                .splits = true};
  if (y.dtype == DType::kFloat32 || y.dtype == DType::kComplex64) {
    kernel.run = Transformer<float>(p, axis, n);
  } else {
    kernel.run = Transformer<double>(p, axis, n);
  }
  return kernel;
}

absl::StatusOr<Kernel> PrepareFrame(const PrepareContext& p) {
  const TensorInfo& x = p.input(0);
  const int axis =
      ops::AxisFromFront(p.attrs<ops::FrameAttrs>().axis, x.rank());
  const int64_t step = std::min(IntAt(*p.value(2), 0), x.dim(axis));
  Shape strides = array::StridesOf(x.shape());
  strides.insert(strides.begin() + axis, step * strides[axis]);
  return array::StridedCopy(
             x.dtype, array::StridedCopy::ToDense(p.output().shape(), strides))
      .ToKernel();
}

}  // namespace
}  // namespace fourier

void AddSignalTransformsKernels(KernelRegistry& registry) {
  registry.Add(ops::kFft, fourier::PrepareTransform);
  registry.Add(ops::kInverseRealFft, fourier::PrepareTransform);
  registry.Add(ops::kFrame, fourier::PrepareFrame);
}

}  // namespace sluice
