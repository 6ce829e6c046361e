// What the tiles of kernels/simd/narrow_tiles-inl.h are written with.

#ifndef KERNELS_SIMD_NARROW_VECTORS_INL_H_
#define KERNELS_SIMD_NARROW_VECTORS_INL_H_

#include "kernels/simd/narrow_tiles.h"

namespace sluice::simd {

template <typename Isa>
struct Vectors {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  using Shorts = typename Isa::Shorts;

  static constexpr int64_t kLanes = sizeof(Words) / sizeof(uint32_t);
  static constexpr int64_t kWidth = 2 * kLanes;
  static constexpr int64_t kCacheLine = 64;

  template <typename Vector>
  static HWY_INLINE Vector Load(const void* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof(vector));
    return vector;
  }
  template <typename Vector>
  static HWY_INLINE void Store(Vector vector, void* to) {
    std::memcpy(to, &vector, sizeof(vector));
  }
  // Subtracting zero changes no bit, so this compiles to a broadcast.
  static HWY_INLINE Floats Splat(float x) { return x - Floats{}; }
  static HWY_INLINE Words SplatWord(const void* from) {
    return Load<uint32_t>(from) - Words{};
  }
  static HWY_INLINE Floats ToFloats(Words x) {
    return __builtin_convertvector(reinterpret_cast<Ints>(x), Floats);
  }
  static HWY_INLINE Words AddShorts(Words a, Words b) {
    using Wrapping = typename Isa::UnsignedShorts;
    return reinterpret_cast<Words>(reinterpret_cast<Wrapping>(a) +
                                   reinterpret_cast<Wrapping>(b));
  }
  static HWY_INLINE Words SumOfShorts(Words x) {
    return Isa::ShortDots(x, 0x00010001 - Words{});
  }

  // Weights seldom stay in the cache from one run to the next, so the tiles of
  // a strip fetch those of the next strip, each a part.
  struct Ahead {
    template <int64_t kBytesRead>
    HWY_INLINE void Fetch(int panels = 1, int64_t panel_words = 0) {
      SLUICE_UNROLL for (int64_t i = 0; i < kBytesRead; i += kCacheLine) {
        SLUICE_UNROLL for (int p = 0; p < panels; ++p) {
          __builtin_prefetch(
              reinterpret_cast<const void*>(address + 4 * p * panel_words), 0,
              2);
        }
        address += step;
      }
    }

    uintptr_t address;  // It may lie past the end.
    uintptr_t step;
  };

  using TileFunction = void (*)(const NarrowProduct&, const Strip&, Ahead);

  template <typename Tile, int... kLess>
  static constexpr std::array<TileFunction, sizeof...(kLess)> ByHeight(
      std::integer_sequence<int, kLess...> /*heights*/) {
    return {Tile::template Run<kLess + 1>...};
  }

  // What the tiles of a strip fetch between them: `turns` times `turn_bytes`.
  // Each tile prefetches once in each turn.
  struct Next {
    HWY_INLINE Ahead ShareOf(int64_t tiles) const {
      return {reinterpret_cast<uintptr_t>(first),
              static_cast<uintptr_t>(
                  std::min(kCacheLine, CeilDiv(turn_bytes, tiles)))};
    }

    const uint32_t* first;
    int64_t turns;
    int64_t turn_bytes;
  };

  static HWY_INLINE Next NextPanel(const NarrowProduct& p, const Strip& strip) {
    return {p.b + (strip.panel + strip.panels) * p.panel_words,
            4 * p.panel_words / kCacheLine, kCacheLine};
  }

  // Covers a strip with tiles, of which none is needlessly short.
  template <typename Tile, int kMostRows>
  static void Cover(const NarrowProduct& p, const Strip& strip) {
    CoverFetching<Tile, kMostRows>(p, strip, NextPanel(p, strip));
  }

  template <typename Tile, int kMostRows>
  static HWY_INLINE void CoverFetching(const NarrowProduct& p,
                                       const Strip& strip, const Next& next) {
    static constexpr auto kByHeight =
        ByHeight<Tile>(std::make_integer_sequence<int, kMostRows>());
    if (strip.count <= kMostRows) {
      return kByHeight[strip.count - 1](p, strip, next.ShareOf(1));
    }
    Ahead ahead = next.ShareOf(CeilDiv(strip.count, kMostRows));
    for (Strip rest = strip; rest.count > 0;) {
      const int64_t rows = rest.count >= 2 * kMostRows ? kMostRows
                           : rest.count > kMostRows    ? (rest.count + 1) / 2
                                                       : rest.count;
      kByHeight[rows - 1](p, rest, ahead);
      ahead.address += next.turns * ahead.step;
      rest.rows += rows;
      rest.count -= rows;
      rest.sums += rows * kWidth;
    }
  }

  template <typename Tile, int kMostRows>
  static void CoverFloats(const NarrowProduct& p, const Strip& strip) {
    if (strip.panels == 1) return Cover<Tile, kMostRows>(p, strip);
    const Ahead ahead = NextPanel(p, strip).ShareOf(1);
    if (strip.count == 1)
      return Tile::template Run<1, kWideRows>(p, strip, ahead);
    Tile::template Run<2, kWideRows / 2>(p, strip, ahead);
  }

  // Of vector `v` of a strip.
  static HWY_INLINE Floats ScalesOf(const BlockScales& blocks, int64_t panel,
                                    int64_t block, int v) {
    return Load<Floats>(blocks.scales +
                        (panel + v / 2) * blocks.scales_panel_words +
                        block * kWidth + v % 2 * kLanes);
  }
  static HWY_INLINE Floats ZerosOf(const BlockScales& blocks, int64_t panel,
                                   uint64_t block, int v) {
    if (blocks.zeros == nullptr) return Splat(blocks.zero);
    const uint32_t* zeros = blocks.zeros + v % 2 * kLanes +
                            (panel + v / 2) * blocks.zeros_panel_words;
    if (blocks.zero_bits == 32) return Load<Floats>(zeros + block * kWidth);
    const uint64_t bit = block / 4 * blocks.zero_bits;
    const auto shift = static_cast<uint32_t>(block % 4 * 8 + bit % 8);
    return ToFloats(Load<Words>(zeros + bit / 8 * kWidth) >> shift &
                    ((1U << blocks.zero_bits) - 1));
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void AddProducts(const float* const (&a)[kRows], int64_t k,
                                     const Floats (&weights)[kVectors],
                                     Floats (&sums)[kRows][kVectors]) {
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Floats x = Splat(a[r][k]);
      SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = Isa::MulAdd(x, weights[v], sums[r][v]);
      }
    }
  }

  template <typename Vector, int kRows, int kVectors>
  static HWY_INLINE void StoreSums(const Vector (&sums)[kRows][kVectors],
                                   uint32_t* to) {
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
        Store(sums[r][v], to + (r * kVectors + v) * kLanes);
      }
    }
  }

  template <typename T, int kRows>
  static HWY_INLINE void FindRows(const Strip& strip, const T* (&a)[kRows]) {
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      a[r] = reinterpret_cast<const T*>(strip.rows[r]);
    }
  }

  // Codes that several tiles would each unpack are unpacked once, this many
  // at a time, which the first-level cache holds.
  static constexpr int64_t kPartDepth = 256;
  static constexpr int kUnpacked = 0;  // as a number of bits

  template <typename Tile>
  static void MultiplyCodes(const NarrowProduct& p, const Strip& whole) {
    if (whole.count <= Tile::kMostRowsAtOnce)
      return Tile::CoverAtOnce(p, whole);
    Strip strip = whole;
    const uint32_t* codes = whole.codes;
    alignas(kCacheLine) uint32_t unpacked[kPartDepth * kWidth];
    strip.codes = unpacked;
    for (int64_t k = 0; k < p.depth; k += kPartDepth) {
      strip.depth_begin = k;
      strip.depth_end = std::min(k + kPartDepth, p.depth);
      Tile::Unpack(p, strip, codes, unpacked);
      const int64_t depth = strip.depth_end - k;
      codes += depth / Tile::kPerWord * kWidth;
      // After a panel's last part comes the next panel's first.
      Tile::CoverUnpacked(p, strip,
                          {codes, depth / Tile::kUnpackedStep,
                           Tile::kUnpackedStep * 4 * kWidth / Tile::kPerWord});
    }
  }

  // The sums so far, of the depth before `k`.
  static HWY_INLINE const uint32_t* Before(int64_t k, const uint32_t* sums) {
    static constexpr uint32_t kZeros[8 * kWidth] = {};
    return k == 0 ? kZeros : sums;
  }

  // What each column's sum starts from, if all rows have one zero point.
  static HWY_INLINE Words StartOf(const NarrowProduct& p, const Strip& strip,
                                  const uint32_t* column_sums, int v) {
    const ZeroPoints& zeros = p.zero_points;
    const Words start = Load<Words>(column_sums + v * kLanes) *
                        static_cast<uint32_t>(-zeros.a_zero);
    if (zeros.offsets == nullptr) return start;
    return start +
           Load<Words>(zeros.offsets + strip.panel * kWidth + v * kLanes);
  }

  template <Format kFormat>
  struct HalvesTile;
  template <int kBits>
  struct CodesTile;
  template <int kBits>
  struct RoundedTile;
  struct BytesTile;
  struct DepthwiseTile;
  template <bool kRagged>
  struct Finisher;

  static void Finish(const NarrowProduct& p, const Strip& strip) {
    int64_t left = 0;
    for (; left + kWidth <= strip.columns; left += kWidth) {
      Finisher<false>::Run(p, strip, left);
    }
    if (left < strip.columns) Finisher<true>::Run(p, strip, left);
  }
};

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_VECTORS_INL_H_
