#include "kernels/simd/integer_gemm.h"

#include <algorithm>
#include <array>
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

constexpr int kVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
constexpr int kTileRows = 4;
constexpr int64_t kTileColumns = kVectors * kLanes;
constexpr int64_t kBlockRows = 128;

// Adds to each lane the dot product of its four unsigned bytes in `a` and its
// four signed bytes in `b`.
template <bool kVnni>
HWY_INLINE Quads AddDots(Quads a, Quads b, Quads sum) {
#if HWY_TARGET <= HWY_AVX3
  if constexpr (kVnni) {
    // Highway 1.0 has no such operation.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  for (int shift = 0; shift < 32; shift += 8) {
    const Quads x =
        hn::And(hn::ShiftRightSame(a, shift), hn::Set(Ints(), 0xFF));
    const Quads y = hn::ShiftRight<24>(hn::ShiftLeftSame(b, 24 - shift));
    sum = hn::Add(sum, hn::Mul(x, y));
  }
  return sum;
#else
  const hn::Repartition<int16_t, Ints> d16;
  const auto x = hn::BitCast(d16, a);
  const auto y = hn::BitCast(d16, b);
  const auto low_byte = hn::Set(d16, 0xFF);
  Quads rest = hn::Zero(Ints());
  Quads dots = hn::ReorderWidenMulAccumulate(
      Ints(), hn::And(x, low_byte), hn::ShiftRight<8>(hn::ShiftLeft<8>(y)),
      hn::Zero(Ints()), rest);
  dots = hn::ReorderWidenMulAccumulate(Ints(),
                                       hn::And(hn::ShiftRight<8>(x), low_byte),
                                       hn::ShiftRight<8>(y), dots, rest);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(dots, rest));
#endif
}

// `row_sums` are those of A less its zero points.
template <int kRows, bool kVnni>
void MultiplyTile(const IntegerGemmArgs& args, int64_t row, int64_t column,
                  int64_t columns, const int32_t* row_sums) {
  const Ints d;
  const int64_t depth = PaddedDepth(args.depth);
  const uint8_t* a = args.a + row * depth;
  const int32_t* column_sums =
      args.packed_b + column / kIntegerPanelColumns * IntegerPanelWords(depth) +
      column % kIntegerPanelColumns;
  Quads sums[kRows][kVectors];
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
    SLUICE_UNROLL for (Quads& sum : sums[r]) sum = hn::Zero(d);
  }
  const int32_t* b = column_sums;
  for (int64_t k = 0; k < depth; k += 4) {
    b += kIntegerPanelColumns;
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      int32_t quad = 0;
      std::memcpy(&quad, a + r * depth + k, sizeof(quad));
      SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = AddDots<kVnni>(hn::Set(d, quad),
                                    hn::LoadU(d, b + v * kLanes), sums[r][v]);
      }
    }
  }
  // Without a scale, the integers are stored as the bits of floats.
  const bool scaled = args.epilogue.scale != nullptr;
  auto* c = static_cast<float*>(args.c);
  const int64_t at = row * args.c_stride + column;
  SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
    const int64_t j = v * kLanes;
    if (j >= columns) break;
    const Quads column_sum = hn::LoadU(d, column_sums + j);
    const Quads b_zero = hn::LoadU(d, args.b_zero + column + j);
    Vector results[kRows];
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Quads excess =
          hn::Add(hn::Mul(hn::Set(d, args.a_zero[row + r]), column_sum),
                  hn::Mul(hn::Set(d, row_sums[r]), b_zero));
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

int32_t SumRow(const IntegerGemmArgs& args, int64_t row) {
  const uint8_t* a = args.a + row * PaddedDepth(args.depth);
  uint64_t sum = 0;
  int64_t k = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint8_t> d8;
  const hn::ScalableTag<uint64_t> d64;
  auto sums = hn::Zero(d64);
  for (; k + 4 * kLanes <= args.depth; k += 4 * kLanes) {
    sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(d8, a + k)));
  }
  sum = hn::GetLane(hn::SumOfLanes(d64, sums));
#endif
  for (; k < args.depth; ++k) sum += a[k];
  return static_cast<int32_t>(sum - args.depth * args.a_zero[row]);
}

template <bool kVnni>
void MultiplyBlock(const IntegerGemmArgs& args, const GemmBlock& block) {
  std::array<int32_t, kBlockRows> sums;
  for (int64_t top = block.row_begin; top < block.row_end; top += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, block.row_end - top);
    for (int64_t r = 0; r < rows; ++r) sums[r] = SumRow(args, top + r);
    for (int64_t column = block.column_begin; column < block.column_end;
         column += kTileColumns) {
      const int64_t columns = std::min(kTileColumns, block.column_end - column);
      int64_t r = 0;
      for (; r + kTileRows <= rows; r += kTileRows) {
        MultiplyTile<kTileRows, kVnni>(args, top + r, column, columns,
                                       &sums[r]);
      }
      for (; r < rows; ++r) {
        MultiplyTile<1, kVnni>(args, top + r, column, columns, &sums[r]);
      }
    }
  }
}

void MultiplyBytes(const IntegerGemmArgs& args, const GemmBlock& block) {
#if HWY_TARGET <= HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni")) {
    MultiplyBlock<true>(args, block);
    return;
  }
#endif
  MultiplyBlock<false>(args, block);
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(MultiplyBytes);

void PackIntegerColumns(const uint8_t* b, uint8_t flip,
                        const WeightLayout& layout, int32_t* packed) {
  const int64_t depth = layout.taps * layout.depth;
  std::fill_n(packed, IntegerPackedWords(depth, layout.columns), 0);
  for (int64_t first = 0; first < layout.columns;
       first += kIntegerPanelColumns, packed += IntegerPanelWords(depth)) {
    const int64_t columns =
        std::min(kIntegerPanelColumns, layout.columns - first);
    auto* sums = reinterpret_cast<uint32_t*>(packed);
    auto* quads = reinterpret_cast<int8_t*>(packed + kIntegerPanelColumns);
    for (int64_t k = 0; k < depth; ++k) {
      const uint8_t* from = b + k / layout.depth * layout.tap_stride +
                            k % layout.depth * layout.depth_stride +
                            first * layout.column_stride;
      int8_t* to = quads + k / 4 * 4 * kIntegerPanelColumns + k % 4;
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
