// Exact products of quantised tensors.

#ifndef GRAPH_OPS_QUANTIZED_INTEGER_PRODUCTS_H_
#define GRAPH_OPS_QUANTIZED_INTEGER_PRODUCTS_H_

#include "graph/op.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/linalg/epilogue.h"

namespace sluice::ops {

// The inputs of both ops that come before an epilogue's.
inline constexpr int kIntegerOperands = 5;

// (a, b, a_zero, b_zero, offsets) -> int32 MatMul(a - a_zero, b - b_zero) +
// offsets, exactly. a and b are each int8 or uint8, and the rest are optional
// from the last. A zero point has its matrix's dtype. It is one value, or one
// for each row of a ([rows] or [..., rows, 1]) or column of b ([columns] or
// [..., 1, columns]). The offsets are one int32, or one for each column.
struct IntegerMatMulAttrs {
  PlacedEpilogue placed_epilogue() const {
    return {epilogue, kIntegerOperands};
  }

  EpilogueAttrs epilogue;
};
extern const OpWith<IntegerMatMulAttrs> kIntegerMatMul;

// (image, filter, image_zero, filter_zero, offsets) -> the same for a Conv.
// image_zero is one value, and the last two one, or one for each channel.
extern const OpWith<ConvAttrs> kIntegerConv;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_QUANTIZED_INTEGER_PRODUCTS_H_
