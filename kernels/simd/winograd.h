// The transforms of Winograd's convolution on six points. Along one axis, six
// multiplications give four outputs of a filter of 3 taps, in place of twelve,
// or two outputs of 5 taps, in place of ten; in two dimensions the gain is
// squared. Between the input and output transforms lie 6 or 36 independent
// matrix products, one for each "plane".

#ifndef KERNELS_SIMD_WINOGRAD_H_
#define KERNELS_SIMD_WINOGRAD_H_

#include <cstdint>

#include "graph/ops/conv/window_axis.h"
#include "kernels/simd/epilogue.h"
#include "kernels/simd/gemm.h"

namespace sluice::simd {

// The inputs that a tile reads along an axis, and the outputs that it gives.
constexpr int WinogradPatch(int64_t taps) { return taps == 1 ? 1 : 6; }
constexpr int WinogradTile(int64_t taps) {
  return WinogradPatch(taps) - static_cast<int>(taps) + 1;
}

// Tiles are numbered through images, then down, then across. The functions
// below need a window that is `supported`.
struct WinogradTiles {
  bool supported() const {
    const auto is_dense = [](const WindowAxis& axis) {
      return (axis.taps == 3 || axis.taps == 5) &&
             axis.stride * axis.dilation == 1;
    };
    return is_dense(x) && (across_only || (is_dense(y) && y.taps == x.taps));
  }
  int64_t taps_down() const { return across_only ? 1 : y.taps; }
  // The rows of the window that are not transformed, but summed by the product.
  int64_t stacked() const { return y.taps / taps_down(); }
  int64_t planes() const {
    return int64_t{WinogradPatch(taps_down())} * WinogradPatch(x.taps);
  }
  int64_t down() const { return CeilDiv(y.output, WinogradTile(taps_down())); }
  int64_t across() const { return CeilDiv(x.output, WinogradTile(x.taps)); }

  WindowAxis y;
  WindowAxis x;
  bool across_only = false;
};

// The channels of each plane are `stride` floats from those of the last.
struct WinogradPlanes {
  float* data = nullptr;
  int64_t stride = 0;
  int64_t channels = 0;
};

// Transforms in place. On entry the first planes hold the filter's taps.
void WinogradFilter(const WinogradTiles& tiles, const WinogradPlanes& planes);

// Writes the planes of tile number `tile`, with the channels of one stacked row
// after another.
void WinogradInput(const WinogradTiles& tiles, int64_t tile, const float* input,
                   const WinogradPlanes& planes);

// Writes the tile from its planes. Returns false if a sum is not finite: the
// transforms turn infinities into NaNs and spread them over the tile, so the
// convolution must then be done directly.
bool WinogradOutput(const WinogradTiles& tiles, int64_t tile,
                    const WinogradPlanes& planes, const Epilogue& epilogue,
                    float* output);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_WINOGRAD_H_
