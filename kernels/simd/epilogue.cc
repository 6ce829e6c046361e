#include "kernels/simd/epilogue.h"

#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/epilogue.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

template <Activation::Kind kKind>
HWY_INLINE Vector Apply(Vector x, float alpha, float beta) {
  switch (kKind) {
    case Activation::kNone:
      return x;
    case Activation::kClamp:
      return math::Clip(x, alpha, beta);
    case Activation::kLeakyRelu:
      return math::LeakyRelu(x, math::Splat(alpha));
    case Activation::kSigmoid:
      return math::Sigmoid(x);
    case Activation::kTanh:
      return math::Tanh(x);
    case Activation::kSwish:
      return math::Swish(x);
    case Activation::kHardSigmoid:
      return math::HardSigmoid(x, alpha, beta);
    case Activation::kHardSwish:
      return math::HardSwish(x);
    case Activation::kGelu:
      return math::Gelu(x);
    case Activation::kGeluTanh:
      return math::GeluTanh(x);
  }
}

// Tries each kind from kKind on.
template <int kKind = Activation::kClamp>
HWY_INLINE void ApplyToRows(Activation activation, float* data, int64_t rows,
                            int64_t columns, int64_t row_stride) {
  if (activation.kind == kKind) {
    for (int64_t r = 0; r < rows; ++r) {
      float* row = data + r * row_stride;
      for (int64_t c = 0; c < columns; c += kLanes) {
        const FirstLanes lanes(columns - c);
        lanes.Store(Apply<static_cast<Activation::Kind>(kKind)>(
                        lanes.Load(row + c), activation.alpha, activation.beta),
                    row + c);
      }
    }
  } else if constexpr (kKind < Activation::kLast) {
    ApplyToRows<kKind + 1>(activation, data, rows, columns, row_stride);
  }
}

void ActivateRows(const Activation& activation, float* data, int64_t rows,
                  int64_t columns, int64_t row_stride) {
  ApplyToRows(activation, data, rows, columns, row_stride);
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(ActivateRows);

void Activate(const Activation& activation, float* data, int64_t rows,
              int64_t columns, int64_t row_stride) {
  const auto activate = HWY_DYNAMIC_DISPATCH(ActivateRows);
  activate(activation, data, rows, columns, row_stride);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
