// Reductions of one float32 window of a channels-last image.

#ifndef KERNELS_SIMD_POOL_H_
#define KERNELS_SIMD_POOL_H_

#include <array>
#include <cstdint>

namespace sluice::simd {

// The pixels of a window that are not padding: a grid in three dimensions.
struct PixelGrid {
  std::array<int64_t, 3> counts = {};
  std::array<int64_t, 3> strides = {};  // In elements.
  int64_t channels = 0;
  // The same for this many windows, `step` elements apart.
  int64_t windows = 1;
  int64_t step = 0;
};

// The greatest value of each channel, or NaN if it holds one.
void MaxOfPixels(const float* first, const PixelGrid& grid, float* out);

// The greatest number of each channel, and at least the lowest finite float.
void MaxNumberOfPixels(const float* first, const PixelGrid& grid, float* out);

// The sum of each channel over `divisor`.
void MeanOfPixels(const float* first, const PixelGrid& grid, float divisor,
                  float* out);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_POOL_H_
