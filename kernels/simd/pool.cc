#include "kernels/simd/pool.h"

#include <cstdint>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/pool.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

enum class Step { kMax, kMaxNumber, kSum };

template <Step kStep>
HWY_INLINE Vector Fold(const float* first, const PixelGrid& grid,
                       FirstLanes lanes, Vector result) {
  for (int64_t z = 0; z < grid.counts[0]; ++z) {
    for (int64_t y = 0; y < grid.counts[1]; ++y) {
      const float* row = first + z * grid.strides[0] + y * grid.strides[1];
      for (int64_t x = 0; x < grid.counts[2]; ++x) {
        const Vector value = lanes.Load(row + x * grid.strides[2]);
        if constexpr (kStep == Step::kMax) {
          result = math::Maximum(result, value);
        } else if constexpr (kStep == Step::kMaxNumber) {
          result = hn::IfThenElse(hn::Gt(value, result), value, result);
        } else {
          result = hn::Add(result, value);
        }
      }
    }
  }
  return result;
}

template <typename Reduce>
HWY_INLINE void ForEachVector(const float* first, const PixelGrid& grid,
                              float* out, Reduce reduce) {
  for (int64_t window = 0; window < grid.windows; ++window) {
    for (int64_t c = 0; c < grid.channels; c += kLanes) {
      const FirstLanes lanes(grid.channels - c);
      lanes.Store(reduce(first + window * grid.step + c, lanes),
                  out + window * grid.channels + c);
    }
  }
}

void MaxOfGrid(const float* first, const PixelGrid& given, float* out) {
  const PixelGrid grid = given;  // No store can alias a copy.
  ForEachVector(
      first, grid, out, [&](const float* at, FirstLanes lanes) HWY_ATTR {
        return Fold<Step::kMax>(at, grid, lanes, math::Splat(-math::kInfinity));
      });
}

void MaxNumberOfGrid(const float* first, const PixelGrid& given, float* out) {
  const PixelGrid grid = given;
  ForEachVector(
      first, grid, out, [&](const float* at, FirstLanes lanes) HWY_ATTR {
        return Fold<Step::kMaxNumber>(
            at, grid, lanes, math::Splat(std::numeric_limits<float>::lowest()));
      });
}

void MeanOfGrid(const float* first, const PixelGrid& given, float divisor,
                float* out) {
  const PixelGrid grid = given;
  ForEachVector(
      first, grid, out, [&](const float* at, FirstLanes lanes) HWY_ATTR {
        return hn::Div(Fold<Step::kSum>(at, grid, lanes, hn::Zero(Floats())),
                       math::Splat(divisor));
      });
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(MaxOfGrid);
HWY_EXPORT(MaxNumberOfGrid);
HWY_EXPORT(MeanOfGrid);

void MaxOfPixels(const float* first, const PixelGrid& grid, float* out) {
  HWY_DYNAMIC_DISPATCH(MaxOfGrid)(first, grid, out);
}

void MaxNumberOfPixels(const float* first, const PixelGrid& grid, float* out) {
  HWY_DYNAMIC_DISPATCH(MaxNumberOfGrid)(first, grid, out);
}

void MeanOfPixels(const float* first, const PixelGrid& grid, float divisor,
                  float* out) {
  HWY_DYNAMIC_DISPATCH(MeanOfGrid)(first, grid, divisor, out);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
