// Rows that are rounded to bytes, by codes.

#ifndef KERNELS_SIMD_NARROW_ROUNDED_TILE_INL_H_
#define KERNELS_SIMD_NARROW_ROUNDED_TILE_INL_H_

#include "kernels/simd/narrow_vectors-inl.h"

namespace sluice::simd {

// Unpacked, a code takes a byte.
template <typename Isa>
template <int kBits>
struct Vectors<Isa>::RoundedTile {
  static constexpr int kStride = kBits == kUnpacked ? 8 : kBits;
  static constexpr int kPerWord = 32 / kStride;
  static constexpr int kUnpackedStep = kDepthStep;
  static constexpr int kMostRowsAtOnce = kBits == 8 ? INT_MAX : Isa::kByteRows;

  static void CoverAtOnce(const NarrowProduct& p, const Strip& strip) {
    Cover<RoundedTile, Isa::kByteRows>(p, strip);
  }
  static void CoverUnpacked(const NarrowProduct& p, const Strip& strip,
                            const Next& next) {
    CoverFetching<RoundedTile<kUnpacked>, Isa::kByteRows>(p, strip, next);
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
            sums[r][v] =
                Isa::Pinned(AddShorts(sums[r][v], Isa::PairDots(codes[v], x)));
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
      ahead.template Fetch<kBits == kUnpacked
                               ? kGroup / kUnpackedStep * kCacheLine
                               : kGroup * kStride / 8 * kWidth>();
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

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_ROUNDED_TILE_INL_H_
