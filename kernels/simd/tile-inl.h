// What the register-tiled kernels share: loads and stores at the ragged end of
// the channels, and the part of the epilogue that runs in registers.

// Highway includes this file once per target.
#if defined(KERNELS_SIMD_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_SIMD_TILE_INL_H_
#undef KERNELS_SIMD_TILE_INL_H_
#else
#define KERNELS_SIMD_TILE_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/highway.h"
#include "kernels/simd/epilogue.h"
#include "kernels/simd/unroll.h"
#include "kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using math::Floats;
using math::Vector;

inline constexpr int64_t kLanes = hn::MaxLanes(Floats());

// Six rows of sums, a row of B and one float of A fill the 16 or 32 registers.
inline constexpr int kPanelVectors =
    HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
inline constexpr int64_t kPanelColumns = kPanelVectors * kLanes;

// Enough independent sums to hide the latency of two multiply-add units.
inline constexpr int kWideSums = 8;

// A B that would leave half of each vector empty is packed as [column, depth]
// and multiplied as dot products, if they are long enough to pay for summing
// their lanes.
inline bool IsThin(int64_t depth, int64_t columns) {
  return 2 * columns <= kLanes && depth >= 16 * columns;
}

// Loads and stores the first `count` lanes and touches no memory beyond them.
class FirstLanes {
 public:
  // Whether this is as fast as using whole vectors.
  static constexpr bool kIsFree = HWY_TARGET <= HWY_AVX3;

#if HWY_TARGET <= HWY_AVX3
  HWY_INLINE explicit FirstLanes(int64_t count)
      : mask_(hn::FirstN(Floats(), std::min(count, kLanes))) {}

  HWY_INLINE Vector Load(const float* from) const {
    return hn::MaskedLoad(mask_, Floats(), from);
  }
  HWY_INLINE void Store(Vector value, float* to) const {
    hn::BlendedStore(value, mask_, Floats(), to);
  }

 private:
  hn::Mask<Floats> mask_;
#else
  HWY_INLINE explicit FirstLanes(int64_t count) : count_(count) {}

  HWY_INLINE Vector Load(const float* from) const {
    if (HWY_LIKELY(count_ >= kLanes)) return hn::LoadU(Floats(), from);
    return LoadFew(from, count_);
  }
  HWY_INLINE void Store(Vector value, float* to) const {
    if (HWY_LIKELY(count_ >= kLanes)) return hn::StoreU(value, Floats(), to);
    StoreFew(value, to, count_);
  }

 private:
  // Half a vector, then a quarter, and so on, as the bits of `count` say.
  template <typename D>
  static HWY_INLINE hn::Vec<D> LoadHalves(D d, const float* from,
                                          int64_t count) {
    if constexpr (hn::MaxLanes(D()) == 1) {
      return hn::Zero(d);
    } else {
      const hn::Half<D> half;
      constexpr int64_t kHalf = hn::MaxLanes(half);
      if (count < kHalf)
        return Combine(d, hn::Zero(half), LoadHalves(half, from, count));
      return Combine(d, LoadHalves(half, from + kHalf, count - kHalf),
                     hn::LoadU(half, from));
    }
  }
  template <typename D>
  static HWY_INLINE void StoreHalves(D /*d*/, hn::Vec<D> value, float* to,
                                     int64_t count) {
    if constexpr (hn::MaxLanes(D()) > 1) {
      const hn::Half<D> half;
      constexpr int64_t kHalf = hn::MaxLanes(half);
      if (count < kHalf)
        return StoreHalves(half, LowerHalf(half, value), to, count);
      hn::StoreU(LowerHalf(half, value), half, to);
      StoreHalves(half, UpperHalf(half, value), to + kHalf, count - kHalf);
    }
  }

  // Inlined into every tile, these would double its code.
  static HWY_NOINLINE Vector LoadFew(const float* from, int64_t count) {
    return LoadHalves(Floats(), from, count);
  }
  static HWY_NOINLINE void StoreFew(Vector value, float* to, int64_t count) {
    StoreHalves(Floats(), value, to, count);
  }

  int64_t count_;
#endif
};

// Vector number `v` of kVectors, of which only the last may be partial.
template <int kVectors>
HWY_INLINE Vector LoadColumns(const float* row, int v, FirstLanes last) {
  return v + 1 < kVectors ? hn::LoadU(Floats(), row + v * kLanes)
                          : last.Load(row + v * kLanes);
}

// Adding this changes nothing, not even the sign of a zero.
inline constexpr float kNoBias = -0.0F;

// Whether `activation` is too long to run on a tile in registers, and follows
// the store as a call to Activate.
inline bool RunsAfterStore(const Activation& activation) {
  return activation.kind > Activation::kClamp;
}

// Finishes and stores the sums of one vector of channels at the first `count`
// of kPixels pixels, which are `stride` floats apart from element `at` on.
template <int kPixels>
HWY_INLINE void FinishPixels(const Vector (&sums)[kPixels], int64_t count,
                             const Epilogue& epilogue, int64_t channel,
                             FirstLanes lanes, float* out, int64_t at,
                             int64_t stride) {
  const Floats d;
  const Vector scale = epilogue.scale == nullptr
                           ? hn::Set(d, 1.0F)
                           : lanes.Load(epilogue.scale + channel);
  const Vector bias = epilogue.bias == nullptr
                          ? hn::Set(d, kNoBias)
                          : lanes.Load(epilogue.bias + channel);
  const float* residual = epilogue.residual;
  const bool clamp = epilogue.activation.kind == Activation::kClamp;
  const Vector low = hn::Set(d, epilogue.activation.alpha);
  const Vector high = hn::Set(d, epilogue.activation.beta);
  SLUICE_UNROLL for (int p = 0; p < kPixels; ++p, at += stride) {
    if (p >= count) break;
    Vector y = hn::MulAdd(sums[p], scale, bias);
    if (residual != nullptr) y = hn::Add(y, lanes.Load(residual + at));
    if (clamp) y = math::AtMost(math::AtLeast(y, low), high);
    lanes.Store(y, out + at);
  }
}

}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // KERNELS_SIMD_TILE_INL_H_
