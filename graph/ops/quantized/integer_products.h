// Exact products of quantised tensors.

#ifndef GRAPH_OPS_QUANTIZED_INTEGER_PRODUCTS_H_
#define GRAPH_OPS_QUANTIZED_INTEGER_PRODUCTS_H_

#include "graph/op.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/linalg/epilogue.h"

namespace sluice::ops {

// (a, b, a_zero, b_zero) -> int32 MatMul(a - a_zero, b - b_zero), exactly.
// a and b are each int8 or uint8. The zero points are optional from the last
// and have their matrix's dtype. Each is one value, or one for each row of a
// ([rows] or [..., rows, 1]) or column of b ([columns] or [..., 1, columns]).
struct IntegerMatMulAttrs {
  PlacedEpilogue placed_epilogue() const { return {epilogue, 4}; }

  EpilogueAttrs epilogue;
};
extern const OpWith<IntegerMatMulAttrs> kIntegerMatMul;

// (image, filter, image_zero, filter_zero) -> int32 Conv of the differences,
// with no epilogue. Dtypes are as for IntegerMatMul. image_zero is one value;
// filter_zero is one, or one for each output channel.
extern const OpWith<ConvAttrs> kIntegerConv;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_QUANTIZED_INTEGER_PRODUCTS_H_
