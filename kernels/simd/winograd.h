// The transforms of Winograd's F(4x4, 3x3), which computes a 4x4 tile of a 3x3
// convolution from a 6x6 patch with 36 multiplications in place of 144. Between
// the input and output transforms lie 36 independent matrix products, one for
// each "plane".

#ifndef KERNELS_SIMD_WINOGRAD_H_
#define KERNELS_SIMD_WINOGRAD_H_

#include <cstdint>

#include "graph/ops/window_axis.h"
#include "kernels/simd/epilogue.h"

namespace sluice::simd {

inline constexpr int64_t kWinogradTile = 4;
inline constexpr int64_t kWinogradPlanes = 36;

// Tiles are numbered through images, then down, then across.
struct WinogradTiles {
  WindowAxis y;
  WindowAxis x;

  int64_t down() const {
    return (y.output + kWinogradTile - 1) / kWinogradTile;
  }
  int64_t across() const {
    return (x.output + kWinogradTile - 1) / kWinogradTile;
  }
};

// Transforms in place. On entry the first nine of the planes, each of
// `plane_size` floats, hold the filter's taps.
void WinogradFilter(float* planes, int64_t plane_size);

// Writes `channels` floats to each plane for tile number `tile`.
void WinogradInput(const WinogradTiles& tiles, int64_t tile, const float* input,
                   int64_t channels, float* planes, int64_t plane_stride);

// Reads `channels` floats from each plane and writes the tile. Returns false if
// a sum is not finite: the transforms turn infinities into NaNs and spread them
// over the tile, so the convolution must then be done directly.
bool WinogradOutput(const WinogradTiles& tiles, int64_t tile,
                    const float* planes, int64_t plane_stride, int64_t channels,
                    const Epilogue& epilogue, float* output);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_WINOGRAD_H_
