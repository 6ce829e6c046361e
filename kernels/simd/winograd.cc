#include "kernels/simd/winograd.h"

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/winograd.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, +-kA, +-kB and infinity. Points that are
// nearly each other's reciprocals round far less than the textbook's 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
constexpr int kPatch = 6;

HWY_INLINE Vector Times(float factor, Vector x) {
  return hn::Mul(hn::Set(Floats(), factor), x);
}

// factor * x + y
HWY_INLINE Vector Axpy(float factor, Vector x, Vector y) {
  return hn::MulAdd(hn::Set(Floats(), factor), x, y);
}

HWY_INLINE void TransformTaps(const Vector (&g)[3], Vector (&out)[kPatch]) {
  constexpr float kOverA = 1 / (2 * kA2 * (kA2 - kB2));
  constexpr float kOverB = 1 / (2 * kB2 * (kB2 - kA2));
  const Vector even_a = Axpy(kA2, g[2], g[0]);
  const Vector even_b = Axpy(kB2, g[2], g[0]);
  out[0] = Times(1 / (kA2 * kB2), g[0]);
  out[1] = Times(kOverA, Axpy(kA, g[1], even_a));
  out[2] = Times(kOverA, Axpy(-kA, g[1], even_a));
  out[3] = Times(kOverB, Axpy(kB, g[1], even_b));
  out[4] = Times(kOverB, Axpy(-kB, g[1], even_b));
  out[5] = g[2];
}

HWY_INLINE void TransformPatch(const Vector (&d)[kPatch],
                               Vector (&out)[kPatch]) {
  const Vector even_a = Axpy(-kB2, d[2], d[4]);
  const Vector odd_a = Axpy(-kB2, d[1], d[3]);
  const Vector even_b = Axpy(-kA2, d[2], d[4]);
  const Vector odd_b = Axpy(-kA2, d[1], d[3]);
  out[0] = Axpy(kA2 * kB2, d[0], Axpy(-(kA2 + kB2), d[2], d[4]));
  out[1] = Axpy(kA, odd_a, even_a);
  out[2] = Axpy(-kA, odd_a, even_a);
  out[3] = Axpy(kB, odd_b, even_b);
  out[4] = Axpy(-kB, odd_b, even_b);
  out[5] = Axpy(kA2 * kB2, d[1], Axpy(-(kA2 + kB2), d[3], d[5]));
}

HWY_INLINE void TransformProducts(const Vector (&m)[kPatch],
                                  Vector (&out)[kWinogradTile]) {
  const Vector sum_a = hn::Add(m[1], m[2]);
  const Vector difference_a = hn::Sub(m[1], m[2]);
  const Vector sum_b = hn::Add(m[3], m[4]);
  const Vector difference_b = hn::Sub(m[3], m[4]);
  out[0] = hn::Add(m[0], hn::Add(sum_a, sum_b));
  out[1] = Axpy(kA, difference_a, Times(kB, difference_b));
  out[2] = Axpy(kA2, sum_a, Times(kB2, sum_b));
  out[3] = Axpy(kA2 * kA, difference_a, Axpy(kB2 * kB, difference_b, m[5]));
}

void TransformFilter(float* planes, int64_t plane_size) {
  for (int64_t i = 0; i < plane_size; i += kLanes) {
    const FirstLanes lanes(plane_size - i);
    Vector half[3][kPatch];
    for (int x = 0; x < 3; ++x) {
      const float* tap = planes + x * plane_size + i;
      TransformTaps({lanes.Load(tap), lanes.Load(tap + 3 * plane_size),
                     lanes.Load(tap + 6 * plane_size)},
                    half[x]);
    }
    for (int y = 0; y < kPatch; ++y) {
      Vector row[kPatch];
      TransformTaps({half[0][y], half[1][y], half[2][y]}, row);
      for (int x = 0; x < kPatch; ++x) {
        lanes.Store(row[x], planes + (y * kPatch + x) * plane_size + i);
      }
    }
  }
}

// The first output pixel of a tile.
struct Corner {
  Corner(const WinogradTiles& tiles, int64_t tile)
      : image(tile / tiles.across() / tiles.down()),
        y(tile / tiles.across() % tiles.down() * kWinogradTile),
        x(tile % tiles.across() * kWinogradTile) {}

  int64_t image;
  int64_t y;
  int64_t x;
};

void TransformInput(const WinogradTiles& tiles, int64_t tile,
                    const float* input, int64_t channels, float* planes,
                    int64_t plane_stride) {
  const Corner corner(tiles, tile);
  const int64_t top = tiles.y.Start(corner.y);
  const int64_t left = tiles.x.Start(corner.x);
  const auto height = static_cast<uint64_t>(tiles.y.input);
  const auto width = static_cast<uint64_t>(tiles.x.input);
  const int64_t row_size = tiles.x.input * channels;
  const int64_t origin =
      (corner.image * tiles.y.input + top) * row_size + left * channels;
  for (int64_t c = 0; c < channels; c += kLanes) {
    const FirstLanes lanes(channels - c);
    Vector half[kPatch][kPatch];
    for (int y = 0; y < kPatch; ++y) {
      const bool inside = static_cast<uint64_t>(top + y) < height;
      const int64_t at = origin + y * row_size + c;
      Vector row[kPatch];
      SLUICE_UNROLL for (int x = 0; x < kPatch; ++x) {
        row[x] = inside && static_cast<uint64_t>(left + x) < width
                     ? lanes.Load(input + (at + x * channels))
                     : hn::Zero(Floats());
      }
      TransformPatch(row, half[y]);
    }
    for (int x = 0; x < kPatch; ++x) {
      Vector column[kPatch];
      TransformPatch({half[0][x], half[1][x], half[2][x], half[3][x],
                      half[4][x], half[5][x]},
                     column);
      SLUICE_UNROLL for (int y = 0; y < kPatch; ++y) {
        lanes.Store(column[y], planes + (y * kPatch + x) * plane_stride + c);
      }
    }
  }
}

bool TransformOutput(const WinogradTiles& tiles, int64_t tile,
                     const float* planes, int64_t plane_stride,
                     int64_t channels, const Epilogue& epilogue,
                     float* output) {
  const Corner corner(tiles, tile);
  const int64_t rows = std::min(kWinogradTile, tiles.y.output - corner.y);
  const int64_t columns = std::min(kWinogradTile, tiles.x.output - corner.x);
  const int64_t row_size = tiles.x.output * channels;
  const int64_t origin = (corner.image * tiles.y.output + corner.y) * row_size +
                         corner.x * channels;
  // Zero times a sum is zero unless the sum is not finite.
  Vector probe = hn::Zero(Floats());
  for (int64_t c = 0; c < channels; c += kLanes) {
    const FirstLanes lanes(channels - c);
    Vector half[kPatch][kWinogradTile];
    for (int x = 0; x < kPatch; ++x) {
      Vector column[kPatch];
      SLUICE_UNROLL for (int y = 0; y < kPatch; ++y) {
        column[y] = lanes.Load(planes + (y * kPatch + x) * plane_stride + c);
      }
      TransformProducts(column, half[x]);
    }
    for (int y = 0; y < rows; ++y) {
      Vector row[kWinogradTile];
      TransformProducts({half[0][y], half[1][y], half[2][y], half[3][y],
                         half[4][y], half[5][y]},
                        row);
      probe = Axpy(0, hn::Add(hn::Add(row[0], row[1]), hn::Add(row[2], row[3])),
                   probe);
      FinishPixels(row, columns, epilogue, c, lanes, output,
                   origin + y * row_size + c, channels);
    }
  }
  if (RunsAfterStore(epilogue.activation)) {
    Activate(epilogue.activation, output + origin, rows, columns * channels,
             row_size);
  }
  return hn::AllTrue(Floats(), hn::Eq(probe, hn::Zero(Floats())));
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(TransformFilter);
HWY_EXPORT(TransformInput);
HWY_EXPORT(TransformOutput);

void WinogradFilter(float* planes, int64_t plane_size) {
  HWY_DYNAMIC_DISPATCH(TransformFilter)(planes, plane_size);
}

void WinogradInput(const WinogradTiles& tiles, int64_t tile, const float* input,
                   int64_t channels, float* planes, int64_t plane_stride) {
  const auto transform = HWY_DYNAMIC_DISPATCH(TransformInput);
  transform(tiles, tile, input, channels, planes, plane_stride);
}

bool WinogradOutput(const WinogradTiles& tiles, int64_t tile,
                    const float* planes, int64_t plane_stride, int64_t channels,
                    const Epilogue& epilogue, float* output) {
  return HWY_DYNAMIC_DISPATCH(TransformOutput)(
      tiles, tile, planes, plane_stride, channels, epilogue, output);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
