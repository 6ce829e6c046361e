#include "kernels/simd/integer_gemm.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/integer_gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

using Ints = hn::ScalableTag<int32_t>;
using Quads = hn::Vec<Ints>;

constexpr int64_t kBlockRows = 16 * kGemmTileRows;

// Without an instruction that multiplies bytes exactly, the even and the odd
// bytes of each quad are multiplied apart, as pairs of 16-bit numbers.
bool MultipliesQuads() {
#if HWY_TARGET <= HWY_AVX3
  return __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
// These targets widen the weights only when they multiply.
HWY_INLINE Quads PairsOf(Quads b, bool odd) {
  return odd ? b : hn::ShiftLeft<8>(b);
}
HWY_INLINE Quads AddPairDots(Quads a, Quads b, Quads sum) {
  const Quads low = hn::Mul(hn::And(a, hn::Set(Ints(), 0xFF)),
                            hn::ShiftRight<24>(hn::ShiftLeft<16>(b)));
  const Quads high = hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<24>(b));
  return hn::Add(sum, hn::Add(low, high));
}
#else
using Shorts = hn::Repartition<int16_t, Ints>;

HWY_INLINE Quads PairsOf(Quads b, bool odd) {
  const auto bytes = hn::BitCast(Shorts(), b);
  return hn::BitCast(Ints(),
                     hn::ShiftRight<8>(odd ? bytes : hn::ShiftLeft<8>(bytes)));
}
HWY_INLINE Quads AddPairDots(Quads a, Quads b, Quads sum) {
  Quads rest = hn::Zero(Ints());
  const Quads dots = hn::ReorderWidenMulAccumulate(
      Ints(), hn::BitCast(Shorts(), a), hn::BitCast(Shorts(), b),
      hn::Zero(Ints()), rest);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(dots, rest));
}
#endif

// Adds to each lane the dot product of its unsigned bytes in `a` and its signed
// bytes in `b`: four of them with kQuads, and otherwise a pair.
template <bool kQuads>
HWY_INLINE Quads AddDots(Quads a, Quads b, Quads sum) {
#if HWY_TARGET <= HWY_AVX3
  if constexpr (kQuads) {
    // Highway 1.0 has no such operation.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  return AddPairDots(a, b, sum);
}

template <int kRows, bool kQuads>
HWY_NOINLINE void MultiplyTile(const IntegerGemmArgs& args, int64_t row,
                               int64_t column, int64_t columns) {
  const Ints d;
  const int64_t quads = PaddedDepth(args.depth) / 4;
  const int64_t row_words = IntegerRowWords(args.depth);
  const uint32_t* a = args.a + row * row_words;
  const int32_t* column_sums = args.packed_b + column * (1 + quads);
  const uintptr_t panel_bytes = (1 + quads) * kPanelColumns * sizeof(int32_t);
  Quads sums[kRows][kPanelVectors];
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
    SLUICE_UNROLL for (Quads& sum : sums[r]) sum = hn::Zero(d);
  }
  SLUICE_UNROLL for (int half = 0; half < (kQuads ? 1 : 2);
                     ++half, a += quads) {
    const int32_t* b = column_sums;
    for (int64_t k = 0; k < quads; ++k) {
      b += kPanelColumns;
      // An address, as the next panel may not exist.
      __builtin_prefetch(reinterpret_cast<const void*>(
                             reinterpret_cast<uintptr_t>(b) + panel_bytes),
                         0, 2);
      Quads weights[kPanelVectors];
      SLUICE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        weights[v] = hn::LoadU(d, b + v * kLanes);
        if (!kQuads) weights[v] = PairsOf(weights[v], half == 1);
      }
      SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
        const Quads x = hn::Set(d, static_cast<int32_t>(a[r * row_words + k]));
        SLUICE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
          sums[r][v] = AddDots<kQuads>(x, weights[v], sums[r][v]);
        }
      }
    }
  }
  // Without a scale, the integers are stored as the bits of floats.
  const bool scaled = args.epilogue.scale != nullptr;
  auto* c = static_cast<float*>(args.c);
  const int64_t at = row * args.c_stride + column;
  SLUICE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
    const int64_t j = v * kLanes;
    if (j >= columns) break;
    const Quads column_sum = hn::LoadU(d, column_sums + j);
    const Quads b_zero = hn::LoadU(d, args.b_zero + column + j);
    Vector results[kRows];
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Quads excess =
          hn::Add(hn::Mul(hn::Set(d, args.a_zero[row + r]), column_sum),
                  hn::Mul(hn::Set(d, args.a_sum[row + r]), b_zero));
      const Quads exact = hn::Sub(sums[r][v], excess);
      results[r] = scaled ? hn::ConvertTo(Floats(), exact)
                          : hn::BitCast(Floats(), exact);
    }
    const FirstLanes lanes(columns - j);
    if (scaled) {
      FinishPixels(results, kRows, args.epilogue, column + j, lanes, c, at + j,
                   args.c_stride);
      continue;
    }
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      lanes.Store(results[r], c + at + r * args.c_stride + j);
    }
  }
  if (RunsAfterStore(args.epilogue.activation)) {
    Activate(args.epilogue.activation, c + at, kRows, columns, args.c_stride);
  }
}

// Covers rows [row, end) of a panel with tiles of kRows, then of fewer.
template <int kRows, bool kQuads>
void MultiplyPanel(const IntegerGemmArgs& args, int64_t row, int64_t end,
                   int64_t column, int64_t columns) {
  for (; row + kRows <= end; row += kRows) {
    MultiplyTile<kRows, kQuads>(args, row, column, columns);
  }
  if constexpr (kRows > 1) {
    MultiplyPanel<kRows / 2, kQuads>(args, row, end, column, columns);
  }
}

void MultiplyBytes(const IntegerGemmArgs& args, const GemmBlock& block) {
  const auto multiply = MultipliesQuads() ? MultiplyPanel<kGemmTileRows, true>
                                          : MultiplyPanel<kGemmTileRows, false>;
  for (int64_t top = block.row_begin; top < block.row_end; top += kBlockRows) {
    for (int64_t column = block.column_begin; column < block.column_end;
         column += kPanelColumns) {
      multiply(args, top, std::min(top + kBlockRows, block.row_end), column,
               std::min(kPanelColumns, block.column_end - column));
    }
  }
}

// For pairs, the even bytes stay where they are and the odd ones follow.
uint32_t PackRow(int64_t depth, uint32_t* row) {
  constexpr uint32_t kEvenBytes = 0x00FF00FF;
  const int64_t quads = PaddedDepth(depth) / 4;
  std::memset(reinterpret_cast<char*>(row) + depth, 0, 4 * quads - depth);
  const uint32_t kept = MultipliesQuads() ? UINT32_MAX : kEvenBytes;
  uint32_t sum = 0;
  for (int64_t k = 0; k < quads; ++k) {
    const uint32_t odd = row[k] >> 8 & kEvenBytes;
    const uint32_t pairs = (row[k] & kEvenBytes) + odd;
    sum += (pairs & 0xFFFF) + (pairs >> 16);
    row[k] &= kept;
    row[quads + k] = odd;
  }
  return sum;
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(MultiplyBytes);
HWY_EXPORT(PackRow);

int64_t IntegerPackedWords(int64_t depth, int64_t columns) {
  const int64_t width = GemmPanelColumns();
  return CeilDiv(columns, width) * width * (1 + PaddedDepth(depth) / 4);
}

uint32_t PackIntegerRow(int64_t depth, uint32_t* row) {
  return HWY_DYNAMIC_DISPATCH(PackRow)(depth, row);
}

void PackIntegerColumns(const uint8_t* b, uint8_t flip,
                        const WeightLayout& layout, int32_t* packed) {
  const int64_t depth = layout.taps * layout.depth;
  const int64_t width = GemmPanelColumns();
  std::fill_n(packed, IntegerPackedWords(depth, layout.columns), 0);
  for (int64_t first = 0; first < layout.columns;
       first += width, packed += IntegerPackedWords(depth, width)) {
    const int64_t columns = std::min(width, layout.columns - first);
    auto* sums = reinterpret_cast<uint32_t*>(packed);
    auto* quads = reinterpret_cast<int8_t*>(packed + width);
    for (int64_t k = 0; k < depth; ++k) {
      const uint8_t* from = b + k / layout.depth * layout.tap_stride +
                            k % layout.depth * layout.depth_stride +
                            first * layout.column_stride;
      int8_t* to = quads + k / 4 * 4 * width + k % 4;
      for (int64_t j = 0; j < columns; ++j) {
        to[4 * j] = static_cast<int8_t>(from[j * layout.column_stride] ^ flip);
        sums[j] += to[4 * j];
      }
    }
  }
}

void IntegerGemm(const IntegerGemmArgs& args, const GemmBlock& block) {
  HWY_DYNAMIC_DISPATCH(MultiplyBytes)(args, block);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
