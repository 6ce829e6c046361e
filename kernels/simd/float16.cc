#include "kernels/simd/float16.h"

#include <bit>
#include <cmath>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/float16.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

// Where there is no instruction, Highway's emulation loses infinity and NaN, so
// those targets take the scalar loops.

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET <= HWY_AVX2
namespace hn = hwy::HWY_NAMESPACE;
using Singles = hn::ScalableTag<float>;
using Halves = hn::Rebind<hwy::float16_t, Singles>;
constexpr int64_t kLanes = hn::MaxLanes(Singles());
#endif

void Widen(const Float16* from, float* to, int64_t count) {
  int64_t i = 0;
#if HWY_TARGET <= HWY_AVX2
  const auto* halves = reinterpret_cast<const hwy::float16_t*>(from);
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::PromoteTo(Singles(), hn::LoadU(Halves(), halves + i)),
               Singles(), to + i);
  }
#endif
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]);
}

void Narrow(const float* from, Float16* to, int64_t count) {
  int64_t i = 0;
#if HWY_TARGET <= HWY_AVX2
  auto* halves = reinterpret_cast<hwy::float16_t*>(to);
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::DemoteTo(Halves(), hn::LoadU(Singles(), from + i)), Halves(),
               halves + i);
  }
#endif
  for (; i < count; ++i) to[i] = Float16(from[i]);
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(Widen);
HWY_EXPORT(Narrow);

void Convert(const Float16* from, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Widen)(from, to, count);
}

void Convert(const float* from, Float16* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Narrow)(from, to, count);
}

void Convert(const BFloat16* from, float* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = std::bit_cast<float>(uint32_t{from[i].bits} << 16);
  }
}

void Convert(const float* from, BFloat16* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<uint32_t>(from[i]);
    const uint32_t nearest_even = bits + 0x7FFF + (bits >> 16 & 1);
    to[i].bits = (std::isnan(from[i]) ? bits | 0x400000 : nearest_even) >> 16;
  }
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
