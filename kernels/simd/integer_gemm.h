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
inline constexpr int64_t kIntegerPanelColumns = 64;

constexpr int64_t PaddedDepth(int64_t depth) { return (depth + 3) / 4 * 4; }

// A packed panel is the sums of its columns, then [depth / 4, column, 4] bytes.
constexpr int64_t IntegerPanelWords(int64_t depth) {
  return (1 + PaddedDepth(depth) / 4) * kIntegerPanelColumns;
}
constexpr int64_t IntegerPackedWords(int64_t depth, int64_t columns) {
  return (columns + kIntegerPanelColumns - 1) / kIntegerPanelColumns *
         IntegerPanelWords(depth);
}

// Packs all of `b`, whose bytes become int8 once `flip` is XORed in.
void PackIntegerColumns(const uint8_t* b, uint8_t flip,
                        const WeightLayout& layout, int32_t* packed);

struct IntegerGemmArgs {
  const uint8_t* a = nullptr;  // Rows of PaddedDepth(depth) bytes.
  int64_t depth = 0;
  const int32_t* packed_b = nullptr;
  const int32_t* a_zero = nullptr;  // One per row.
  const int32_t* b_zero = nullptr;  // One per column, in whole panels.
  // Holds floats if the epilogue has a scale; otherwise int32, and the epilogue
  // is
  // not used.
  void* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue;
};

// `block.column_begin` is a multiple of kIntegerPanelColumns.
void IntegerGemm(const IntegerGemmArgs& args, const GemmBlock& block);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_INTEGER_GEMM_H_
