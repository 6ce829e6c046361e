#include "kernels/simd/quantize.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/quantize.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

using Ints = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;

// Loads and stores up to a vector of bytes as the floats that they stand for.
class Codec {
 public:
  HWY_INLINE explicit Codec(const Quantization& how)
      : scale_(math::Splat(how.scale)),
        least_(math::Splat(static_cast<float>(how.lowest - how.zero))),
        zero_(hn::Set(Ints(), how.zero)),
        sign_(hn::Set(Ints(), -how.lowest)) {}

  HWY_INLINE Vector Load(const uint8_t* from, int64_t count) const {
    uint8_t rest[kLanes];
    if (HWY_UNLIKELY(count < kLanes)) {
      std::fill(std::copy_n(from, count, rest), std::end(rest), 0);
      from = rest;
    }
    const auto steps =
        hn::Xor(hn::PromoteTo(Ints(), hn::LoadU(Bytes(), from)), sign_);
    return hn::Mul(hn::Add(hn::ConvertTo(Floats(), steps), least_), scale_);
  }

  HWY_INLINE void Store(Vector x, uint8_t* to, int64_t count) const {
    x = hn::Div(x, scale_);
    x = hn::Min(hn::IfThenElse(hn::Gt(x, least_), x, least_),
                hn::Add(least_, math::Splat(255)));
    const auto bytes = LowBytes(hn::Add(Rounded(x), zero_));
    if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(bytes, Bytes(), to);
    uint8_t rest[kLanes];
    hn::StoreU(bytes, Bytes(), rest);
    std::memcpy(to, rest, count);
  }

  // The low bits are those of the nearest integer, for an x of a few hundred.
  static HWY_INLINE hn::Vec<Ints> Rounded(Vector x) {
    return hn::BitCast(Ints(), hn::Add(x, math::Splat(0x1.8p23F)));
  }
  static HWY_INLINE hn::Vec<Bytes> LowBytes(hn::Vec<Ints> x) {
    return hn::TruncateTo(Bytes(),
                          hn::BitCast(hn::RebindToUnsigned<Ints>(), x));
  }

 private:
  Vector scale_;
  Vector least_;
  hn::Vec<Ints> zero_;
  hn::Vec<Ints> sign_;
};

void QuantizeAll(const float* x, int64_t count, const Quantization& how,
                 uint8_t* out) {
  const Codec codec(how);
  for (int64_t i = 0; i < count; i += kLanes) {
    codec.Store(FirstLanes(count - i).Load(x + i), out + i, count - i);
  }
}

void DequantizeAll(const uint8_t* x, int64_t count, const Quantization& how,
                   float* out) {
  const Codec codec(how);
  for (int64_t i = 0; i < count; i += kLanes) {
    FirstLanes(count - i).Store(codec.Load(x + i, count - i), out + i);
  }
}

void AddAll(const uint8_t* a, const uint8_t* b, int64_t count,
            const QuantizedSum& how, uint8_t* out) {
  const Codec of_a(how.a);
  const Codec of_b(how.b);
  const Codec of_sum(how.sum);
  const float least = how.rectifies ? 0 : -HUGE_VALF;
  const auto add = [&](int64_t i, int64_t n) HWY_ATTR {
    const Vector sum = hn::Add(of_a.Load(a + i, n), of_b.Load(b + i, n));
    of_sum.Store(math::AtLeast(sum, math::Splat(least)), out + i, n);
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) add(i, kLanes);
  if (i < count) add(i, count - i);
}

void RoundRow(const float* x, int64_t depth, int64_t block, uint8_t* row) {
  const Floats d;
  const int64_t group = RoundedGroup(block);
  uint8_t* factors = row + depth;
  for (int64_t k = 0; k < depth;) {
    const int64_t end = std::min(k + block, depth);
    // As integers, NaN is the greatest.
    auto greatest = hn::Zero(Ints());
    for (int64_t i = k; i < end; i += kLanes) {
      greatest =
          hn::Max(greatest, hn::BitCast(Ints(), hn::Abs(hn::LoadU(d, x + i))));
    }
    const float size =
        hn::GetLane(hn::BitCast(d, hn::MaxOfLanes(Ints(), greatest)));
    const Vector inverse = math::Splat(std::min(127 / size, FLT_MAX));
    for (; k < end; k += group, factors += sizeof(GroupFactors)) {
      Vector sum = hn::Zero(d);
      for (int64_t i = k; i < k + group; i += kLanes) {
        const Vector steps = hn::Round(hn::Mul(hn::LoadU(d, x + i), inverse));
        hn::StoreU(Codec::LowBytes(Codec::Rounded(steps)), Bytes(), row + i);
        sum = hn::Sub(sum, steps);
      }
      const GroupFactors of_group = {size / 127,
                                     hn::GetLane(hn::SumOfLanes(d, sum))};
      std::memcpy(factors, &of_group, sizeof(of_group));
    }
  }
}

void FindBounds(const float* x, int64_t count, Bounds* bounds) {
  // Several of each, as one would wait for its last comparison.
  constexpr int kChains = 4;
  const Floats d;
  Vector low[kChains];
  Vector high[kChains];
  SLUICE_UNROLL for (int j = 0; j < kChains; ++j) low[j] = high[j] =
      hn::Zero(d);
  const auto take = [&](int j, Vector value) HWY_ATTR {
    low[j] = math::AtMost(low[j], value);
    high[j] = math::AtLeast(high[j], value);
  };
  int64_t i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
    SLUICE_UNROLL for (int j = 0; j < kChains; ++j)
        take(j, hn::LoadU(d, x + i + j * kLanes));
  }
  for (; i < count; i += kLanes) take(0, FirstLanes(count - i).Load(x + i));
  SLUICE_UNROLL for (int j = 1; j < kChains; ++j) take(0, low[j]),
      take(0, high[j]);
  *bounds = {hn::GetLane(hn::MinOfLanes(d, low[0])),
             hn::GetLane(hn::MaxOfLanes(d, high[0]))};
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(QuantizeAll);
HWY_EXPORT(DequantizeAll);
HWY_EXPORT(AddAll);
HWY_EXPORT(RoundRow);
HWY_EXPORT(FindBounds);

void Quantize(const float* x, int64_t count, const Quantization& how,
              uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(QuantizeAll)(x, count, how, out);
}

void Dequantize(const uint8_t* x, int64_t count, const Quantization& how,
                float* out) {
  HWY_DYNAMIC_DISPATCH(DequantizeAll)(x, count, how, out);
}

void AddQuantized(const uint8_t* a, const uint8_t* b, int64_t count,
                  const QuantizedSum& how, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(AddAll)(a, b, count, how, out);
}

void RoundBlocks(const float* x, int64_t depth, int64_t block, uint8_t* row) {
  HWY_DYNAMIC_DISPATCH(RoundRow)(x, depth, block, row);
}

Bounds BoundsWithZero(const float* x, int64_t count) {
  Bounds bounds;
  HWY_DYNAMIC_DISPATCH(FindBounds)(x, count, &bounds);
  return bounds;
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
