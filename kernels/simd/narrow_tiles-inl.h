// The tiles of kernels/simd/narrow_gemm.h, for any instruction set. Each keeps
// the sums of a few rows by two vectors of columns in registers.
//
// A file includes this where its instruction set is switched on, and describes
// that set in a struct `Isa`. The compiler's vector types do the rest.
//
//   Floats, Ints, Words, Shorts, UnsignedShorts    vectors of one size
//   kFloatRows, kByteRows     the tallest tiles that fit the registers
//   MulAdd(a, b, c)
//   Min(a, b), Max(a, b)      b, if they are equal or unordered
//   LoadFloat16, LoadShorts, LoadBytes    one for each lane, widened
//   StoreBytes(a, b, to)      the lanes of both, each less than 256
//   ShortDots(a, b)           of the two signed shorts in each lane
//   kHasQuadDots              whether it has the first of these, or the second:
//   AddQuadDots(u, s, sum)    of the four unsigned and signed bytes in a lane
//   PairDots(u, s)            of each two, saturated to a short
//   AddSignedQuadDots         optional, if two signed operands are faster
//   Pinned(x)                 x, computed here: regrouped, sums would spill

#ifndef KERNELS_SIMD_NARROW_TILES_INL_H_
#define KERNELS_SIMD_NARROW_TILES_INL_H_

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

  static HWY_INLINE Ahead AheadOf(const NarrowProduct& p, const Strip& strip,
                                  int64_t tiles) {
    const uintptr_t panel_bytes = p.panel_words * sizeof(uint32_t);
    return {reinterpret_cast<uintptr_t>(p.b) +
                (strip.panel + strip.panels) * panel_bytes,
            static_cast<uintptr_t>(CeilDiv(kCacheLine, tiles))};
  }

  // Covers a strip with tiles, of which none is needlessly short.
  template <typename Tile, int kMostRows>
  static void Cover(const NarrowProduct& p, const Strip& strip) {
    static constexpr auto kByHeight =
        ByHeight<Tile>(std::make_integer_sequence<int, kMostRows>());
    if (strip.count <= kMostRows) {
      return kByHeight[strip.count - 1](p, strip, AheadOf(p, strip, 1));
    }
    const int64_t tiles = CeilDiv(strip.count, kMostRows);
    Ahead ahead = AheadOf(p, strip, tiles);
    for (Strip rest = strip; rest.count > 0;) {
      const int64_t rows = rest.count >= 2 * kMostRows ? kMostRows
                           : rest.count > kMostRows    ? (rest.count + 1) / 2
                                                       : rest.count;
      kByHeight[rows - 1](p, rest, ahead);
      ahead.address += 4 * p.panel_words / kCacheLine * ahead.step;
      rest.rows += rows;
      rest.count -= rows;
      rest.sums += rows * kWidth;
    }
  }

  template <typename Tile, int kMostRows>
  static void CoverFloats(const NarrowProduct& p, const Strip& strip) {
    if (strip.panels == 1) return Cover<Tile, kMostRows>(p, strip);
    const Ahead ahead = AheadOf(p, strip, 1);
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

  template <Format kFormat>
  struct HalvesTile {
    template <int kRows, int kPanels = 1>
    static void Run(const NarrowProduct& p, const Strip& strip, Ahead ahead) {
      const float* a[kRows];
      FindRows(strip, a);
      const int64_t panel_size = 2 * p.panel_words;
      const auto* b =
          reinterpret_cast<const uint16_t*>(p.b) + strip.panel * panel_size;
      Floats sums[kRows][2 * kPanels] = {};
      for (int64_t k = 0; k < p.depth; k += 2) {
        ahead.template Fetch<4 * kWidth>(kPanels, p.panel_words);
        SLUICE_UNROLL for (int i = 0; i < 2; ++i, b += kWidth) {
          Floats weights[2 * kPanels];
          SLUICE_UNROLL for (int v = 0; v < 2 * kPanels; ++v) {
            const uint16_t* from = b + v / 2 * panel_size + v % 2 * kLanes;
            weights[v] =
                kFormat == kFloat16
                    ? Isa::LoadFloat16(from)
                    : reinterpret_cast<Floats>(Isa::LoadShorts(from) << 16);
          }
          AddProducts(a, k + i, weights, sums);
        }
      }
      StoreSums(sums, strip.sums);
    }
  };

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
      const int64_t words = kPartDepth / Tile::kPerWord * kWidth;
      const int64_t ahead = std::min(words, p.panel_words);
      for (int64_t i = 0; i < ahead; i += kCacheLine / sizeof(uint32_t)) {
        __builtin_prefetch(codes + ahead + i, 0, 2);
      }
      Tile::Unpack(p, strip, codes, unpacked);
      Tile::CoverUnpacked(p, strip);
      codes += words;
    }
  }

  // The sums so far, of the depth before `k`.
  static HWY_INLINE const uint32_t* Before(int64_t k, const uint32_t* sums) {
    static constexpr uint32_t kZeros[8 * kWidth] = {};
    return k == 0 ? kZeros : sums;
  }

  // Each block is summed apart and scaled once, or once in each part.
  template <int kBits>
  struct CodesTile {
    static constexpr int kPerWord = kBits == kUnpacked ? 1 : 32 / kBits;
    static constexpr int kMostRowsAtOnce = std::min(4, Isa::kFloatRows);

    static void CoverAtOnce(const NarrowProduct& p, const Strip& strip) {
      CoverFloats<CodesTile, kMostRowsAtOnce>(p, strip);
    }
    static void CoverUnpacked(const NarrowProduct& p, const Strip& strip) {
      Cover<CodesTile<kUnpacked>, Isa::kFloatRows>(p, strip);
    }

    static HWY_INLINE Floats Centred(Words word, int i, Floats zero) {
      if (kBits == kUnpacked) return reinterpret_cast<Floats>(word);
      const int shift = i % 4 * 8 + i / 4 * kBits;
      return ToFloats(word >> shift & ((1 << kBits) - 1)) - zero;
    }

    static void Unpack(const NarrowProduct& p, const Strip& strip,
                       const uint32_t* codes, uint32_t* to) {
      const int64_t size = p.blocks.block;
      for (int64_t k = strip.depth_begin, block = k / size; k < strip.depth_end;
           ++block) {
        const Floats zeros[] = {ZerosOf(p.blocks, strip.panel, block, 0),
                                ZerosOf(p.blocks, strip.panel, block, 1)};
        for (const int64_t end = std::min((block + 1) * size, strip.depth_end);
             k < end; k += kPerWord, codes += kWidth, to += kPerWord * kWidth) {
          SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
            const auto word = Load<Words>(codes + v * kLanes);
            SLUICE_UNROLL for (int i = 0; i < kPerWord; ++i) {
              Store(Centred(word, i, zeros[v]), to + i * kWidth + v * kLanes);
            }
          }
        }
      }
    }

    template <int kRows, int kPanels = 1>
    static void Run(const NarrowProduct& p, const Strip& strip, Ahead ahead) {
      constexpr int kVectors = 2 * kPanels;
      constexpr int kStep = std::max(kPerWord, 2);
      const float* a[kRows];
      FindRows(strip, a);
      const int64_t panel_words = p.panel_words;
      const int64_t size = p.blocks.block;
      const uint32_t* b = strip.codes;
      for (int64_t k = strip.depth_begin, block = k / size; k < strip.depth_end;
           block += k == (block + 1) * size ? 1 : 0) {
        const uint32_t* before = Before(k, strip.sums);
        Floats zeros[kVectors] = {};
        SLUICE_UNROLL for (int v = 0; v < kVectors && kBits != kUnpacked; ++v) {
          zeros[v] = ZerosOf(p.blocks, strip.panel, block, v);
        }
        Floats sums[kRows][kVectors] = {};
        const int64_t end = std::min(
            {(block + 1) * size, (k | (kPartDepth - 1)) + 1, strip.depth_end});
        do {
          if (kBits != kUnpacked)
            ahead.template Fetch<4 * kWidth>(kPanels, p.panel_words);
          SLUICE_UNROLL for (int i = 0; i < kStep; ++i) {
            Floats weights[kVectors];
            SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
              const uint32_t* word = b + i / kPerWord * kWidth +
                                     v / 2 * panel_words + v % 2 * kLanes;
              weights[v] = Centred(Load<Words>(word), i, zeros[v]);
            }
            AddProducts(a, k + i, weights, sums);
            // Or reads from further on would push the sums out of registers.
            asm volatile("" ::: "memory");
          }
          b += kStep / kPerWord * kWidth;
        } while ((k += kStep) < end);
        SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Floats scales = ScalesOf(p.blocks, strip.panel, block, v);
          SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
            const int64_t at = (r * kVectors + v) * kLanes;
            sums[r][v] =
                Isa::MulAdd(sums[r][v], scales, Load<Floats>(before + at));
          }
        }
        StoreSums(sums, strip.sums);
      }
    }
  };

  // Unpacked, a code takes a byte.
  template <int kBits>
  struct RoundedTile {
    static constexpr int kStride = kBits == kUnpacked ? 8 : kBits;
    static constexpr int kPerWord = 32 / kStride;
    static constexpr int kMostRowsAtOnce =
        kBits == 8 ? INT_MAX : Isa::kByteRows;

    static void CoverAtOnce(const NarrowProduct& p, const Strip& strip) {
      Cover<RoundedTile, Isa::kByteRows>(p, strip);
    }
    static void CoverUnpacked(const NarrowProduct& p, const Strip& strip) {
      RoundedTile<kUnpacked>::CoverAtOnce(p, strip);
    }

    // kFieldBits of each code of a quad, from bit kShift on.
    template <int kFieldBits = kStride, int kShift = 0>
    static HWY_INLINE Words Quad(const uint32_t* codes, int quad, int v) {
      constexpr uint32_t kMask = ((1U << kFieldBits) - 1) * 0x01010101U;
      const int bit = quad * kStride;
      return Load<Words>(codes + bit / 8 * kWidth + v * kLanes) >>
                 (bit % 8 + kShift) &
             kMask;
    }

    static void Unpack(const NarrowProduct& /*p*/, const Strip& strip,
                       const uint32_t* codes, uint32_t* to) {
      for (int64_t k = strip.depth_begin; k < strip.depth_end;
           k += kPerWord, codes += kWidth) {
        SLUICE_UNROLL for (int i = 0; i < kPerWord / 2; ++i, to += kLanes) {
          Store(Quad(codes, i / 2, i % 2), to);
        }
      }
    }

    // The dot products of a group with those bits. Of nibbles, they fit shorts.
    template <int kGroup, int kFieldBits, int kShift, int kRows>
    static HWY_INLINE void Dots(const uint8_t* const (&a)[kRows], int64_t k,
                                const uint32_t* b, Words (&dots)[kRows][2]) {
      Words sums[kRows][2] = {};
      SLUICE_UNROLL for (int quad = 0; quad < kGroup / 4; ++quad) {
        const Words codes[] = {Quad<kFieldBits, kShift>(b, quad, 0),
                               Quad<kFieldBits, kShift>(b, quad, 1)};
        SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
          const Words x = SplatWord(a[r] + k + 4 * quad);
          SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
            if constexpr (kBits < 8 && requires { Isa::AddSignedQuadDots; }) {
              sums[r][v] = Isa::AddSignedQuadDots(codes[v], x, sums[r][v]);
            } else if constexpr (Isa::kHasQuadDots) {
              sums[r][v] = Isa::AddQuadDots(codes[v], x, sums[r][v]);
            } else {
              sums[r][v] = Isa::Pinned(
                  AddShorts(sums[r][v], Isa::PairDots(codes[v], x)));
            }
          }
        }
        // Keeps the compiler from holding what it has read for a later pass.
        asm volatile("" ::: "memory");
      }
      SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
        SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
          const Words sum =
              Isa::kHasQuadDots ? sums[r][v] : SumOfShorts(sums[r][v]);
          dots[r][v] = kShift == 0 ? sum : dots[r][v] + (sum << kShift);
        }
      }
    }

    template <int kRows, int kGroup>
    static HWY_INLINE void RunGroups(const NarrowProduct& p, const Strip& strip,
                                     Ahead ahead) {
      const uint8_t* a[kRows];
      FindRows(strip, a);
      const BlockScales blocks = p.blocks;
      const int64_t panel = strip.panel;
      const int block_shift =
          std::countr_zero(static_cast<uint64_t>(blocks.block));
      const uint32_t* b = strip.codes;
      uint32_t* const totals = strip.sums;
      int64_t factors =
          p.depth + strip.depth_begin / kGroup * sizeof(GroupFactors);
      for (int64_t k = strip.depth_begin, end = strip.depth_end; k < end;
           k += kGroup, b += kGroup / kPerWord * kWidth,
                   factors += sizeof(GroupFactors)) {
        if (kBits != kUnpacked)
          ahead.template Fetch<kGroup * kStride / 8 * kWidth>();
        Words dots[kRows][2];
        if constexpr (kBits == 8 && !Isa::kHasQuadDots) {
          Dots<kGroup, 4, 0>(a, k, b, dots);
          Dots<kGroup, 4, 4>(a, k, b, dots);
        } else {
          Dots<kGroup, kStride, 0>(a, k, b, dots);
        }
        const int64_t block = k >> block_shift;
        const Floats scales[] = {ScalesOf(blocks, panel, block, 0),
                                 ScalesOf(blocks, panel, block, 1)};
        const Floats zeros[] = {ZerosOf(blocks, panel, block, 0),
                                ZerosOf(blocks, panel, block, 1)};
        const uint32_t* before = Before(k, totals);
        SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
          const auto* of_a =
              reinterpret_cast<const GroupFactors*>(a[r] + factors);
          const Floats minus_sum = Splat(of_a->minus_sum);
          const Floats scale = Splat(of_a->scale);
          SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
            const int64_t at = (2 * r + v) * kLanes;
            const Floats centred =
                Isa::MulAdd(zeros[v], minus_sum, ToFloats(dots[r][v]));
            Store(Isa::MulAdd(centred, scales[v] * scale,
                              Load<Floats>(before + at)),
                  totals + at);
          }
        }
      }
    }

    template <int kRows>
    static void Run(const NarrowProduct& p, const Strip& strip, Ahead ahead) {
      if (RoundedGroup(p.blocks.block) == 32)
        return RunGroups<kRows, 32>(p, strip, ahead);
      RunGroups<kRows, 16>(p, strip, ahead);
    }
  };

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

  static HWY_INLINE int64_t HeaderWords(const NarrowProduct& p) {
    return p.panel_words - p.depth / 4 * kWidth;
  }

  struct BytesTile {
    // The shorts take the registers, so these sums stay in memory.
    template <int kRows>
    static HWY_INLINE void AddEights(const uint8_t* const (&a)[kRows],
                                     const int64_t* offsets, const uint32_t* b,
                                     const uint32_t* pair, uint32_t* sums) {
      Words eights[kRows][2] = {};
      SLUICE_UNROLL for (int quad = 0; quad < 4; ++quad) {
        const uint64_t octet = pair[quad / 2];
        const uint32_t* from = b + quad * kWidth;
        const Words weights[] = {Load<Words>(from), Load<Words>(from + kLanes)};
        SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
          const Words x = SplatWord(a[r] + offsets[octet] + quad % 2 * 4);
          SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
            eights[r][v] = Isa::Pinned(
                AddShorts(eights[r][v], Isa::PairDots(x, weights[v])));
          }
        }
      }
      SLUICE_UNROLL for (int i = 0; i < 2 * kRows; ++i, sums += kLanes) {
        Store(Load<Words>(sums) + SumOfShorts(eights[i / 2][i % 2]), sums);
      }
      asm volatile("" ::: "memory");
    }

    template <int kRows>
    static HWY_INLINE void AddFours(const uint8_t* const (&a)[kRows], int64_t k,
                                    const uint32_t* b,
                                    Words (&sums)[kRows][2]) {
      alignas(kCacheLine) static constexpr auto kOnes = [] {
        std::array<int16_t, kWidth> ones;
        ones.fill(1);
        return ones;
      }();
      const int16_t* ones = kOnes.data();
      asm("" : "+r"(ones));
      Words weights[4];
      SLUICE_UNROLL for (int v = 0; v < 4; ++v) {
        weights[v] = Load<Words>(b + v * kLanes);
      }
      SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
        // In this order, and with its ones in memory, it fits 16 registers.
        const Words x = SplatWord(a[r] + k);
        const Words first[] = {Isa::Pinned(Isa::PairDots(x, weights[0])),
                               Isa::Pinned(Isa::PairDots(x, weights[1]))};
        const Words y = Isa::Pinned(SplatWord(a[r] + k + 4));
        SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
          asm volatile("" ::: "memory");
          const Words fours =
              AddShorts(first[v], Isa::PairDots(y, weights[2 + v]));
          sums[r][v] = Isa::Pinned(sums[r][v] +
                                   Isa::ShortDots(fours, Load<Words>(ones)));
        }
      }
    }

    // The even or the odd bytes, as shorts.
    template <typename Lanes>
    static HWY_INLINE Words Widened(Words bytes, bool odd) {
      using Wrapping = typename Isa::UnsignedShorts;
      const auto shorts = reinterpret_cast<Wrapping>(bytes);
      return reinterpret_cast<Words>(
          reinterpret_cast<Lanes>(odd ? shorts : shorts << 8) >> 8);
    }

    template <OctetKind kKind>
    static HWY_INLINE Words AddQuad(Words x, Words weights, Words sum) {
      using Unsigned = typename Isa::UnsignedShorts;
      if constexpr (Isa::kHasQuadDots) {
        return Isa::AddQuadDots(x, weights, sum);
      } else if constexpr (kKind == kSumsTwo) {
        return Isa::Pinned(sum + SumOfShorts(Isa::PairDots(x, weights)));
      } else {
        SLUICE_UNROLL for (const bool odd : {false, true}) {
          sum =
              Isa::Pinned(sum + Isa::ShortDots(Widened<Unsigned>(x, odd),
                                               Widened<Shorts>(weights, odd)));
        }
        return sum;
      }
    }

    template <OctetKind kKind, int kRows>
    static HWY_INLINE void AddOctet(const uint8_t* const (&a)[kRows], int64_t k,
                                    const uint32_t* b, Ahead& ahead,
                                    Words (&sums)[kRows][2]) {
      ahead.template Fetch<kOctet * kWidth>();
      if constexpr (kKind == kSumsFour) {
        AddFours(a, k, b, sums);
      } else {
        SLUICE_UNROLL for (int quad = 0; quad < 2; ++quad, b += kWidth) {
          const Words weights[] = {Load<Words>(b), Load<Words>(b + kLanes)};
          SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
            const Words x = SplatWord(a[r] + k + 4 * quad);
            SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
              sums[r][v] = AddQuad<kKind>(x, weights[v], sums[r][v]);
            }
          }
        }
      }
    }

    template <OctetKind kKind, int kRows>
    static HWY_INLINE void AddKind(const uint8_t* const (&a)[kRows],
                                   const int64_t* offsets, const uint32_t*& b,
                                   const uint32_t*& order, int64_t count,
                                   Ahead& ahead, Words (&sums)[kRows][2]) {
      for (const uint32_t* end = order + count; order < end;
           ++order, b += 2 * kWidth) {
        AddOctet<kKind>(a, offsets[*order], b, ahead, sums);
      }
    }

    template <int kRows>
    static void Run(const NarrowProduct& p, const Strip& strip, Ahead ahead) {
      const uint8_t* a[kRows];
      FindRows(strip, a);
      const uint32_t* column_sums = p.b + strip.panel * p.panel_words;
      const uint32_t* b = column_sums + HeaderWords(p);
      const int64_t* offsets = p.octet_offsets;
      Words sums[kRows][2];
      SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
        const Words start = StartOf(p, strip, column_sums, v);
        SLUICE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = start;
      }
      ahead.address += HeaderWords(p) * sizeof(uint32_t);
      const uint32_t* counts = column_sums + kWidth;
      const uint32_t* order = counts + kOctetKinds;
      if constexpr (Isa::kHasQuadDots) {
        AddKind<kSumsNone>(a, offsets, b, order, p.depth / kOctet, ahead, sums);
      } else {
        uint32_t* const stored = strip.sums;
        StoreSums(sums, stored);
        for (const uint32_t* end = order + counts[kSumsEight]; order < end;
             order += 2, b += 4 * kWidth) {
          ahead.template Fetch<2 * kOctet * kWidth>();
          AddEights(a, offsets, b, order, stored);
        }
        SLUICE_UNROLL for (int i = 0; i < 2 * kRows; ++i) {
          sums[i / 2][i % 2] = Load<Words>(stored + i * kLanes);
        }
        AddKind<kSumsFour>(a, offsets, b, order, counts[kSumsFour], ahead,
                           sums);
        AddKind<kSumsTwo>(a, offsets, b, order, counts[kSumsTwo], ahead, sums);
        AddKind<kSumsNone>(a, offsets, b, order, counts[kSumsNone], ahead,
                           sums);
      }
      StoreSums(sums, strip.sums);
    }
  };

  // Takes factors[r] * terms[column] from each sum.
  static void Subtract(const void* factors, const void* terms,
                       const Strip& strip) {
    for (int64_t i = 0; i < 2 * strip.count; ++i) {
      uint32_t* sum = strip.sums + i * kLanes;
      Store(Load<Words>(sum) -
                SplatWord(static_cast<const uint32_t*>(factors) + i / 2) *
                    Load<Words>(static_cast<const Words*>(terms) + i % 2),
            sum);
    }
  }

  static void MultiplyBytes(const NarrowProduct& p, const Strip& strip) {
    const uint32_t* next = p.b + (strip.panel + 1) * p.panel_words;
    for (int64_t i = 0; i < HeaderWords(p);
         i += kCacheLine / sizeof(uint32_t)) {
      __builtin_prefetch(next + i, 0, 2);  // The tiles fetch only the weights.
    }
    Cover<BytesTile, Isa::kByteRows>(p, strip);
    const ZeroPoints& zeros = p.zero_points;
    if (zeros.row_zeros != nullptr) {
      Subtract(zeros.row_zeros + strip.row, p.b + strip.panel * p.panel_words,
               strip);
    }
    if (zeros.column_zeros != nullptr) {
      Subtract(strip.row_sums, zeros.column_zeros + strip.panel * kWidth,
               strip);
    }
  }

  struct DepthwiseTile {
    template <int kRows>
    static void Run(const NarrowProduct& p, const Strip& strip,
                    Ahead /*none*/) {
      const uint8_t* a[kRows];
      FindRows(strip, a);
      const uint32_t* b = p.b + strip.panel * p.panel_words;
      Words sums[kRows][2];
      SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
        const Words start = StartOf(p, strip, b + p.rows.taps * kWidth, v);
        SLUICE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = start;
      }
      for (int64_t tap = 0; tap < p.rows.taps; ++tap, b += kWidth) {
        const int64_t at = p.rows.tap_offsets[tap] + strip.panel * kWidth;
        SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
          const auto weights = Load<Words>(b + v * kLanes);
          SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
            sums[r][v] +=
                Isa::ShortDots(Isa::LoadBytes(a[r] + at + v * kLanes), weights);
          }
        }
      }
      StoreSums(sums, strip.sums);
    }
  };

  // One panel of a strip, which is whole unless kRagged.
  template <bool kRagged>
  struct Finisher {
    HWY_INLINE void Read(const float* from, Floats (&to)[2]) const {
      if (kRagged) {
        Floats part[2] = {};
        std::memcpy(part, from, columns * sizeof(float));
        to[0] = part[0], to[1] = part[1];
      } else {
        to[0] = Load<Floats>(from), to[1] = Load<Floats>(from + kLanes);
      }
    }

    HWY_INLINE void Write(const Floats (&y)[2], float* to) const {
      if (kRagged) {
        const Floats part[] = {y[0], y[1]};
        std::memcpy(to, part, columns * sizeof(float));
      } else {
        Store(y[0], to), Store(y[1], to + kLanes);
      }
    }

    HWY_INLINE void Affine(const uint32_t* from, bool integers,
                           Floats (&y)[2]) const {
      SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
        const auto sum = Load<Words>(from + v * kLanes);
        y[v] = Isa::MulAdd(
            integers ? ToFloats(sum) : reinterpret_cast<Floats>(sum), scale[v],
            bias[v]);
      }
    }

    HWY_INLINE void ToBytes(const Quantization& how, uint8_t* c) const {
      // Added to this, a float rounds to even, and its low bits are the
      // integer.
      constexpr float kRounder = 0x1.8p23F;
      const auto least = static_cast<float>(how.lowest - how.zero);
      const Floats floor = Splat(std::clamp(low, least, least + 255));
      const Floats ceiling = Splat(std::clamp(high, least, least + 255));
      const auto zero = static_cast<uint32_t>(how.zero);
      for (int64_t r = 0; r < rows; ++r, c += c_stride) {
        Floats y[2];
        Affine(sums + r * sums_stride, /*integers=*/true, y);
        Words bytes[2];
        SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
          const Floats bounded = Isa::Min(Isa::Max(y[v], floor), ceiling);
          bytes[v] = (reinterpret_cast<Words>(bounded + kRounder) + zero) & 255;
        }
        uint8_t part[kWidth];
        Isa::StoreBytes(bytes[0], bytes[1], kRagged ? part : c);
        if (kRagged) std::memcpy(c, part, columns);
      }
    }

    HWY_INLINE void ToResults(bool integers, const float* residual, bool clamps,
                              float* c) const {
      for (int64_t r = 0; r < rows; ++r) {
        Floats y[2];
        Affine(sums + r * sums_stride, integers, y);
        if (residual != nullptr) {
          Floats more[2];
          Read(residual + r * c_stride, more);
          y[0] += more[0], y[1] += more[1];
        }
        SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
          if (clamps) y[v] = Isa::Min(Splat(high), Isa::Max(Splat(low), y[v]));
        }
        Write(y, c + r * c_stride);
      }
    }

    static void Run(const NarrowProduct& p, const Strip& strip, int64_t left) {
      const int64_t column = strip.panel * kWidth + left;
      const int64_t at = strip.row * p.c_stride + column;
      const Epilogue epilogue = p.epilogue.At(at, column);
      const bool clamps = epilogue.activation.kind == Activation::kClamp;
      const bool integers = p.format >= kBytes;
      // Adding -0 changes nothing, not even the sign of a zero.
      Finisher f = {.sums = strip.sums + left,
                    .sums_stride = strip.panels * kWidth,
                    .rows = strip.count,
                    .columns = std::min(kWidth, strip.columns - left),
                    .c_stride = p.c_stride,
                    .scale = {Splat(1), Splat(1)},
                    .bias = {Splat(-0.0F), Splat(-0.0F)},
                    .low = clamps ? epilogue.activation.alpha : -HUGE_VALF,
                    .high = clamps ? epilogue.activation.beta : HUGE_VALF};
      if (epilogue.scale != nullptr) f.Read(epilogue.scale, f.scale);
      if (epilogue.bias != nullptr) f.Read(epilogue.bias, f.bias);
      if (p.rounding != nullptr) {
        return f.ToBytes(*p.rounding, static_cast<uint8_t*>(p.c) + at);
      }
      float* c = static_cast<float*>(p.c) + at;
      if (integers && epilogue.scale == nullptr) {
        for (int64_t r = 0; r < f.rows; ++r) {
          std::memcpy(c + r * p.c_stride, f.sums + r * f.sums_stride,
                      (kRagged ? f.columns : kWidth) * sizeof(int32_t));
        }
        return;
      }
      f.ToResults(integers, epilogue.residual, clamps, c);
      if (epilogue.activation.kind > Activation::kClamp) {
        Activate(epilogue.activation, c, f.rows, f.columns, p.c_stride);
      }
    }

    const uint32_t* sums;
    int64_t sums_stride;
    int64_t rows;
    int64_t columns;
    int64_t c_stride;
    Floats scale[2];
    Floats bias[2];
    float low;
    float high;
  };

  static void Finish(const NarrowProduct& p, const Strip& strip) {
    int64_t left = 0;
    for (; left + kWidth <= strip.columns; left += kWidth) {
      Finisher<false>::Run(p, strip, left);
    }
    if (left < strip.columns) Finisher<true>::Run(p, strip, left);
  }

  // `tiles`, with those that multiply bytes made for this instruction set.
  static Tiles WithByteTiles(const char* name, Tiles tiles) {
    tiles.name = name;
    tiles.multiply[kRoundedCodes8] = MultiplyCodes<RoundedTile<8>>;
    tiles.multiply[kRoundedCodes4] = MultiplyCodes<RoundedTile<4>>;
    tiles.multiply[kRoundedCodes2] = MultiplyCodes<RoundedTile<2>>;
    tiles.multiply[kBytes] = MultiplyBytes;
    return tiles;
  }

  static Tiles AllTiles(const char* name) {
    Tiles tiles = {.panel_columns = kWidth, .finish = Finish};
    tiles.multiply[kFloat16] =
        CoverFloats<HalvesTile<kFloat16>, Isa::kFloatRows>;
    tiles.multiply[kBFloat16] =
        CoverFloats<HalvesTile<kBFloat16>, Isa::kFloatRows>;
    tiles.multiply[kCodes8] = MultiplyCodes<CodesTile<8>>;
    tiles.multiply[kCodes4] = MultiplyCodes<CodesTile<4>>;
    tiles.multiply[kCodes2] = MultiplyCodes<CodesTile<2>>;
    tiles.multiply[kDepthwiseBytes] = Cover<DepthwiseTile, Isa::kByteRows>;
    return WithByteTiles(name, tiles);
  }
};

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_TILES_INL_H_
