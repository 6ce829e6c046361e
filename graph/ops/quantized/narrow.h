// Products and gathers that read a matrix of narrow weights as it is stored.

#ifndef GRAPH_OPS_QUANTIZED_NARROW_H_
#define GRAPH_OPS_QUANTIZED_NARROW_H_

#include <cstdint>

#include "graph/op.h"
#include "graph/ops/linalg/epilogue.h"

namespace sluice::ops {

// Blocks of the depth are multiples of this, unless there is only one.
inline constexpr int64_t kBlockMultiple = 16;

// A matrix of [depth, columns], given by a node's inputs from 1 on. It is one
// input of floats, or three that stand for (codes - zeros) * scales:
//
//   codes    int8 or uint8, in the range of `bits`
//   scales   float32, one for each block of the depth in each column
//   zeros    one value, or one for each scale; like the codes, or beside
//            uint8 also float32
//
// All but a single zero are matrices, transposed if `by_column`.
struct NarrowMatrix {
  bool has_codes() const { return block > 0; }
  int end_of_inputs() const { return has_codes() ? 4 : 2; }

  int64_t depth = 0;
  bool by_column = false;
  int64_t block = 0;  // 0 for floats
  int bits = 8;       // or 4 or 2
  // Neighbours in a column share a uint8, the lowest bits first, and the last
  // block may be padded. So do zeros that are not floats. Needs `by_column`.
  bool packed = false;
};

// (float32 a, matrix) -> float32 MatMul. Floats are float16 or bfloat16.
struct NarrowMatMulAttrs {
  PlacedEpilogue placed_epilogue() const {
    return {epilogue, matrix.end_of_inputs()};
  }

  NarrowMatrix matrix;
  // Round each block of each row of `a` to a multiple of its greatest size over
  // 127 first. Needs packed codes.
  bool rounds = false;
  EpilogueAttrs epilogue;
};
extern const OpWith<NarrowMatMulAttrs> kNarrowMatMul;

// (indices, matrix) -> [indices..., depth]: a Gather from the matrix's
// transpose, in float32 if it has codes. It shares a product's copy of them.
struct GatherColumnsAttrs {
  NarrowMatrix matrix;
  bool negative = false;  // indices count from the end
};
extern const OpWith<GatherColumnsAttrs> kGatherColumns;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_QUANTIZED_NARROW_H_
