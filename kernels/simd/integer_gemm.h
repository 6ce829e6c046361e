// The exact product of 8-bit matrices with zero points, modulo 2^32.
//
// Processors multiply unsigned by signed bytes, four at a time, so A is held as
// uint8 and B as int8, with depth padded to a multiple of four by zeros. The
// zero points are taken out afterwards, through the sums of rows and columns.

#ifndef KERNELS_SIMD_INTEGER_GEMM_H_
#define KERNELS_SIMD_INTEGER_GEMM_H_

#include <cstdint>

#include "kernels/simd/gemm.h"

namespace sluice::simd {

// Flipping this bit turns an int8 x into the uint8 x + 128, and back.
inline constexpr uint8_t kSignBit = 0x80;

constexpr int64_t PaddedDepth(int64_t depth) { return (depth + 3) / 4 * 4; }

// A packed panel has GemmPanelColumns() columns: their sums, then
// [depth / 4, column, 4] bytes.
int64_t IntegerPackedWords(int64_t depth, int64_t columns);

// Packs all of `b`, whose bytes become int8 once `flip` is XORed in.
void PackIntegerColumns(const uint8_t* b, uint8_t flip,
                        const WeightLayout& layout, int32_t* packed);

// The room for a row of A: enough to widen it to 16 bits, and a cache line, so
// that the rows of a tile do not evict each other.
constexpr int64_t IntegerRowWords(int64_t depth) {
  return PaddedDepth(depth) / 2 + 16;
}
// Packs in place a row that starts with `depth` bytes, and returns their sum.
uint32_t PackIntegerRow(int64_t depth, uint32_t* row);

struct IntegerGemmArgs {
  const uint32_t* a = nullptr;  // Packed rows.
  int64_t depth = 0;
  const int32_t* packed_b = nullptr;
  const int32_t* a_zero = nullptr;  // One per row.
  const int32_t* a_sum = nullptr;   // Of each row less its zero point.
  const int32_t* b_zero = nullptr;  // One per column, in whole panels.
  // Floats if the epilogue has a scale; otherwise int32, with no epilogue.
  void* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue;
};

// `block.column_begin` is a multiple of GemmPanelColumns().
void IntegerGemm(const IntegerGemmArgs& args, const GemmBlock& block);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_INTEGER_GEMM_H_
