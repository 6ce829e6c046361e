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

HWY_INLINE Vector Times(float factor, Vector x) {
  return hn::Mul(hn::Set(Floats(), factor), x);
}

// factor * x + y
HWY_INLINE Vector Axpy(float factor, Vector x, Vector y) {
  return hn::MulAdd(hn::Set(Floats(), factor), x, y);
}

// The three transforms along one axis. With one tap they change nothing.
template <int kTaps>
struct Axis {
  static constexpr int kPatch = WinogradPatch(kTaps);
  static constexpr int kTile = WinogradTile(kTaps);

  static HWY_INLINE void Filter(const Vector (&g)[kTaps],
                                Vector (&out)[kPatch]) {
    out[kPatch - 1] = g[kTaps - 1];
    if constexpr (kTaps > 1) {
      out[0] = Times(1 / (kA2 * kB2), g[0]);
      int i = 1;
      for (const float point : {kA, -kA, kB, -kB}) {
        Vector value = g[kTaps - 1];
        for (int t = kTaps - 2; t >= 0; --t) value = Axpy(point, value, g[t]);
        const float square = point * point;
        out[i++] = Times(1 / (2 * square * (2 * square - kA2 - kB2)), value);
      }
    }
  }

  static HWY_INLINE void Input(const Vector (&d)[kPatch],
                               Vector (&out)[kPatch]) {
    if constexpr (kTaps == 1) {
      out[0] = d[0];
    } else {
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
  }

  static HWY_INLINE void Output(const Vector (&m)[kPatch],
                                Vector (&out)[kTile]) {
    if constexpr (kTaps == 1) {
      out[0] = m[0];
    } else {
      const Vector sum_a = hn::Add(m[1], m[2]);
      const Vector gap_a = hn::Sub(m[1], m[2]);
      const Vector sum_b = hn::Add(m[3], m[4]);
      const Vector gap_b = hn::Sub(m[3], m[4]);
      out[0] = hn::Add(m[0], hn::Add(sum_a, sum_b));
      if constexpr (kTile == 2) {
        out[1] = Axpy(kA, gap_a, Axpy(kB, gap_b, m[5]));
      } else {
        out[1] = Axpy(kA, gap_a, Times(kB, gap_b));
        out[2] = Axpy(kA2, sum_a, Times(kB2, sum_b));
        out[3] = Axpy(kA2 * kA, gap_a, Axpy(kB2 * kB, gap_b, m[5]));
      }
    }
  }
};

// The first output pixel of a tile.
template <typename Y, typename X>
struct Corner {
  Corner(const WinogradTiles& tiles, int64_t tile) {
    const int64_t across = CeilDiv(tiles.x.output, X::kTile);
    const int64_t down = CeilDiv(tiles.y.output, Y::kTile);
    image = tile / across / down;
    y = tile / across % down * Y::kTile;
    x = tile % across * X::kTile;
  }

  int64_t image;
  int64_t y;
  int64_t x;
};

// Each transform runs along one axis into `half`, transposed, and then along
// the other.
template <int kTapsY, int kTapsX>
struct Transforms {
  using Y = Axis<kTapsY>;
  using X = Axis<kTapsX>;

  static void Filter(const WinogradPlanes& planes) {
    const int64_t stride = planes.stride;
    for (int64_t c = 0; c < planes.channels; c += kLanes) {
      const FirstLanes lanes(planes.channels - c);
      float* data = planes.data + c;
      Vector half[Y::kPatch][kTapsX];
      for (int x = 0; x < kTapsX; ++x) {
        Vector taps[kTapsY];
        Vector column[Y::kPatch];
        for (int y = 0; y < kTapsY; ++y) {
          taps[y] = lanes.Load(data + (y * kTapsX + x) * stride);
        }
        Y::Filter(taps, column);
        for (int y = 0; y < Y::kPatch; ++y) half[y][x] = column[y];
      }
      for (int y = 0; y < Y::kPatch; ++y) {
        Vector row[X::kPatch];
        X::Filter(half[y], row);
        for (int x = 0; x < X::kPatch; ++x) {
          lanes.Store(row[x], data + (y * X::kPatch + x) * stride);
        }
      }
    }
  }

  static void Input(const WinogradTiles& tiles, int64_t tile,
                    int64_t stacked_row, const float* input,
                    const WinogradPlanes& planes) {
    const auto [data, stride, channels] = planes;
    const Corner<Y, X> corner(tiles, tile);
    const int64_t top =
        tiles.y.Start(corner.y) + stacked_row * tiles.y.dilation;
    const int64_t left = tiles.x.Start(corner.x);
    const auto height = static_cast<uint64_t>(tiles.y.input);
    const auto width = static_cast<uint64_t>(tiles.x.input);
    const int64_t row_size = tiles.x.input * channels;
    const int64_t origin =
        (corner.image * tiles.y.input + top) * row_size + left * channels;
    for (int64_t c = 0; c < channels; c += kLanes) {
      const FirstLanes lanes(channels - c);
      Vector half[X::kPatch][Y::kPatch];
      for (int y = 0; y < Y::kPatch; ++y) {
        const bool inside = static_cast<uint64_t>(top + y) < height;
        const int64_t at = origin + y * row_size + c;
        Vector pixels[X::kPatch];
        Vector row[X::kPatch];
        SLUICE_UNROLL for (int x = 0; x < X::kPatch; ++x) {
          pixels[x] = inside && static_cast<uint64_t>(left + x) < width
                          ? lanes.Load(input + (at + x * channels))
                          : hn::Zero(Floats());
        }
        X::Input(pixels, row);
        SLUICE_UNROLL for (int x = 0; x < X::kPatch; ++x) half[x][y] = row[x];
      }
      for (int x = 0; x < X::kPatch; ++x) {
        Vector column[Y::kPatch];
        Y::Input(half[x], column);
        SLUICE_UNROLL for (int y = 0; y < Y::kPatch; ++y) {
          lanes.Store(column[y], data + (y * X::kPatch + x) * stride + c);
        }
      }
    }
  }

  static bool Output(const WinogradTiles& tiles, int64_t tile,
                     const WinogradPlanes& planes, const Epilogue& epilogue,
                     float* output) {
    const auto [data, stride, channels] = planes;
    const Corner<Y, X> corner(tiles, tile);
    const auto rows = std::min<int64_t>(Y::kTile, tiles.y.output - corner.y);
    const auto columns = std::min<int64_t>(X::kTile, tiles.x.output - corner.x);
    const int64_t row_size = tiles.x.output * channels;
    const int64_t origin =
        (corner.image * tiles.y.output + corner.y) * row_size +
        corner.x * channels;
    // Zero times a sum is zero unless the sum is not finite.
    Vector probe = hn::Zero(Floats());
    for (int64_t c = 0; c < channels; c += kLanes) {
      const FirstLanes lanes(channels - c);
      Vector half[Y::kTile][X::kPatch];
      for (int x = 0; x < X::kPatch; ++x) {
        Vector products[Y::kPatch];
        Vector column[Y::kTile];
        SLUICE_UNROLL for (int y = 0; y < Y::kPatch; ++y) {
          products[y] = lanes.Load(data + (y * X::kPatch + x) * stride + c);
        }
        Y::Output(products, column);
        SLUICE_UNROLL for (int y = 0; y < Y::kTile; ++y) half[y][x] = column[y];
      }
      for (int y = 0; y < rows; ++y) {
        Vector row[X::kTile];
        X::Output(half[y], row);
        SLUICE_UNROLL for (int x = 0; x < X::kTile; x += 2) {
          probe = Axpy(0, hn::Add(row[x], row[x + 1]), probe);
        }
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
};

template <typename Visit>
auto WithTransforms(const WinogradTiles& tiles, Visit visit) {
  if (tiles.x.taps == 3) {
    return tiles.across_only ? visit(Transforms<1, 3>())
                             : visit(Transforms<3, 3>());
  }
  return tiles.across_only ? visit(Transforms<1, 5>())
                           : visit(Transforms<5, 5>());
}

auto FindFilter(const WinogradTiles& tiles) {
  return WithTransforms(tiles, []<typename T>(T) { return &T::Filter; });
}
auto FindInput(const WinogradTiles& tiles) {
  return WithTransforms(tiles, []<typename T>(T) { return &T::Input; });
}
auto FindOutput(const WinogradTiles& tiles) {
  return WithTransforms(tiles, []<typename T>(T) { return &T::Output; });
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(FindFilter);
HWY_EXPORT(FindInput);
HWY_EXPORT(FindOutput);

void WinogradFilter(const WinogradTiles& tiles, const WinogradPlanes& planes) {
  HWY_DYNAMIC_DISPATCH(FindFilter)(tiles)(planes);
}

void WinogradInput(const WinogradTiles& tiles, int64_t tile, const float* input,
                   const WinogradPlanes& planes) {
  const auto transform = HWY_DYNAMIC_DISPATCH(FindInput)(tiles);
  WinogradPlanes part = planes;
  for (int64_t row = 0; row < tiles.stacked(); ++row) {
    transform(tiles, tile, row, input, part);
    part.data += part.channels;
  }
}

bool WinogradOutput(const WinogradTiles& tiles, int64_t tile,
                    const WinogradPlanes& planes, const Epilogue& epilogue,
                    float* output) {
  const auto transform = HWY_DYNAMIC_DISPATCH(FindOutput)(tiles);
  return transform(tiles, tile, planes, epilogue, output);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
