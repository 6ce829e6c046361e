#include "kernels/simd/quantize.h"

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

void QuantizeAll(const float* x, int64_t count, const Quantization& how,
                 uint8_t* out) {
  const hn::RebindToSigned<Floats> ints;
  const hn::Rebind<uint8_t, Floats> bytes;
  const Vector scale = math::Splat(how.scale);
  const Vector low = math::Splat(static_cast<float>(how.lowest - how.zero));
  const Vector high = hn::Add(low, math::Splat(255));
  const auto zero = hn::Set(ints, how.zero);
  const auto quantize = [&](Vector value) HWY_ATTR {
    value = hn::Div(value, scale);
    value = hn::Min(hn::IfThenElse(hn::Gt(value, low), value, low), high);
    const auto rounded = hn::Add(hn::NearestInt(value), zero);
    return hn::DemoteTo(bytes, hn::And(rounded, hn::Set(ints, 255)));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(quantize(hn::LoadU(Floats(), x + i)), bytes, out + i);
  }
  if (i >= count) return;
  uint8_t rest[kLanes];
  hn::StoreU(quantize(FirstLanes(count - i).Load(x + i)), bytes, rest);
  std::memcpy(out + i, rest, count - i);
}

void FindBounds(const float* x, int64_t count, Bounds* bounds) {
  const Floats d;
  Vector low = hn::Zero(d);
  Vector high = low;
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector value = FirstLanes(count - i).Load(x + i);
    low = hn::IfThenElse(hn::Lt(value, low), value, low);
    high = hn::IfThenElse(hn::Gt(value, high), value, high);
  }
  *bounds = {hn::GetLane(hn::MinOfLanes(d, low)),
             hn::GetLane(hn::MaxOfLanes(d, high))};
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(QuantizeAll);
HWY_EXPORT(FindBounds);

void Quantize(const float* x, int64_t count, const Quantization& how,
              uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(QuantizeAll)(x, count, how, out);
}

Bounds BoundsWithZero(const float* x, int64_t count) {
  Bounds bounds;
  HWY_DYNAMIC_DISPATCH(FindBounds)(x, count, &bounds);
  return bounds;
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
