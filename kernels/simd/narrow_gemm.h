// Products with weights of fewer than 32 bits, which stay so up to the
// registers. One driver serves all formats: it has a tile sum a strip of C, and
// then finishes the strip while it is in the first-level cache.
//
// The order in which an element is summed depends on the format alone, so a
// row of C is the same bit for bit whichever rows are beside it.

#ifndef KERNELS_SIMD_NARROW_GEMM_H_
#define KERNELS_SIMD_NARROW_GEMM_H_

#include <cstdint>

#include "absl/types/span.h"
#include "kernels/simd/gemm.h"
#include "kernels/simd/panels.h"
#include "kernels/simd/quantize.h"

namespace sluice::simd {

struct NarrowProduct;
struct Strip;
using StripFunction = void (*)(const NarrowProduct&, const Strip&);

// What is multiplied by what. The rows of A are dense up to the product's
// `depth`, and zeros pad them to that.
enum Format : uint8_t {
  // Floats by halves.
  kFloat16,
  kBFloat16,
  // Floats by (code - zero) * scale.
  kCodes8,
  kCodes4,
  kCodes2,
  // The same, with rows that RoundBlocks has made, and blocks of a power of
  // two.
  kRoundedCodes8,
  kRoundedCodes4,
  kRoundedCodes2,
  // Unsigned by signed bytes, exactly, modulo 2^32. Reads whole octets of A.
  kBytes,
  // The same, where each column has its own channel of A. A panel is [tap,
  // column] of weights less their zero points, and then the columns' sums.
  // Reads whole panels of A.
  kDepthwiseBytes,
  kFormats,
};

// One row of the table of tiles: those for one instruction set.
struct Tiles {
  const char* name;
  int64_t panel_columns;
  StripFunction multiply[kFormats];
  StripFunction finish;
};

// The rows that this processor can run, from the portable one to the fastest.
absl::Span<const Tiles> RunnableTiles();

// The fastest, unless a test has forced another. Null undoes that. What was
// packed for one row is no use to the others.
const Tiles& ChosenTiles();
void ForceTiles(const Tiles* tiles);

// The sums of a row or two would each wait for the last multiply-add, so tiles
// of floats take several panels, as if they had this many rows.
inline constexpr int kWideRows = 4;

// The depth of floats that one step of a tile takes. It divides a block.
inline constexpr int64_t kDepthStep = 16;

// The scale and the zero point of each block of each column, in panels.
struct BlockScales {
  int64_t block = 0;
  const uint32_t* scales = nullptr;
  int64_t scales_panel_words = 0;
  const uint32_t* zeros = nullptr;  // If null, they are all `zero`.
  int64_t zeros_panel_words = 0;
  int zero_bits = 0;  // 32 for floats
  float zero = 0;
};

// What turns the sums of a * b into those of (a - a_zero) * (b - b_zero). Lists
// for columns fill whole panels.
struct ZeroPoints {
  int32_t a_zero = 0;
  const int32_t* row_zeros = nullptr;     // Are added to a_zero, or null.
  const int32_t* column_zeros = nullptr;  // b_zero, or null for 0.
  const int32_t* offsets = nullptr;       // Are added to each column, or null.
};

struct NarrowProduct {
  const Tiles* tiles = nullptr;
  Format format = kFloat16;

  const uint8_t* a = nullptr;
  RowLayout rows;  // In bytes.
  // For kBytes, the place of each octet in a row.
  const int64_t* octet_offsets = nullptr;

  const uint32_t* b = nullptr;
  int64_t panel_words = 0;
  int64_t depth = 0;  // Of all taps, padded.
  BlockScales blocks;
  ZeroPoints zero_points;

  // Floats, but for sums of bytes with no scale in the epilogue, which are
  // int32, and unless `rounding` turns them into bytes. Its scale is 1.
  void* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue;
  const Quantization* rounding = nullptr;
};

// `block.column_begin` starts a panel.
void NarrowGemm(const NarrowProduct& product, const GemmBlock& block);

// Only finishes a product of bytes, whose int32 sums fill whole panels.
void FinishSums(const NarrowProduct& product, uint32_t* sums, int64_t rows,
                int64_t columns);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_GEMM_H_
