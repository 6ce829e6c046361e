// Floats by halves, and by codes that are widened to floats.

#ifndef KERNELS_SIMD_NARROW_FLOAT_TILES_INL_H_
#define KERNELS_SIMD_NARROW_FLOAT_TILES_INL_H_

#include "kernels/simd/narrow_vectors-inl.h"

namespace sluice::simd {

template <typename Isa>
template <Format kFormat>
struct Vectors<Isa>::HalvesTile {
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

// Each block is summed apart and scaled once, or once in each part.
template <typename Isa>
template <int kBits>
struct Vectors<Isa>::CodesTile {
  static constexpr int kPerWord = kBits == kUnpacked ? 1 : 32 / kBits;
  static constexpr int kUnpackedStep = 2;
  static constexpr int kMostRowsAtOnce = std::min(4, Isa::kFloatRows);

  static void CoverAtOnce(const NarrowProduct& p, const Strip& strip) {
    CoverFloats<CodesTile, kMostRowsAtOnce>(p, strip);
  }
  static void CoverUnpacked(const NarrowProduct& p, const Strip& strip,
                            const Next& next) {
    CoverFetching<CodesTile<kUnpacked>, Isa::kFloatRows>(p, strip, next);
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
    constexpr int kStep = std::max(kPerWord, kUnpackedStep);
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
        ahead.template Fetch<kBits == kUnpacked ? kCacheLine : 4 * kWidth>(
            kPanels, p.panel_words);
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

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_FLOAT_TILES_INL_H_
