// Bytes by bytes, exactly.

#ifndef KERNELS_SIMD_NARROW_BYTE_TILES_INL_H_
#define KERNELS_SIMD_NARROW_BYTE_TILES_INL_H_

#include "kernels/simd/narrow_vectors-inl.h"

namespace sluice::simd {

template <typename Isa>
struct Vectors<Isa>::BytesTile {
  static HWY_INLINE int64_t HeaderWords(const NarrowProduct& p) {
    return p.panel_words - p.depth / 4 * kWidth;
  }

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
                                  const uint32_t* b, Words (&sums)[kRows][2]) {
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
        sums[r][v] =
            Isa::Pinned(sums[r][v] + Isa::ShortDots(fours, Load<Words>(ones)));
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
        sum = Isa::Pinned(sum + Isa::ShortDots(Widened<Unsigned>(x, odd),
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
      AddKind<kSumsFour>(a, offsets, b, order, counts[kSumsFour], ahead, sums);
      AddKind<kSumsTwo>(a, offsets, b, order, counts[kSumsTwo], ahead, sums);
      AddKind<kSumsNone>(a, offsets, b, order, counts[kSumsNone], ahead, sums);
    }
    StoreSums(sums, strip.sums);
  }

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

  static void Multiply(const NarrowProduct& p, const Strip& strip) {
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
};

template <typename Isa>
struct Vectors<Isa>::DepthwiseTile {
  template <int kRows>
  static void Run(const NarrowProduct& p, const Strip& strip, Ahead /*none*/) {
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

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_BYTE_TILES_INL_H_
