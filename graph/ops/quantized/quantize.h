// Conversions between floats and the integers that stand for them. Each is one
// pass where element-wise ops would take four, around every quantised product.

#ifndef GRAPH_OPS_QUANTIZED_QUANTIZE_H_
#define GRAPH_OPS_QUANTIZED_QUANTIZE_H_

#include "graph/op.h"

namespace sluice::ops {

// (float32 x, float32 scale, zero) -> Round(x / scale) + zero, clamped to the
// dtype of `zero`: int8 or uint8. NaN gives the lowest value. Scale and zero
// are scalars.
extern const Op kQuantize;

// (float32 x) -> (uint8 y, scale, zero): Quantize, with the scale and zero that
// spread the range of x and 0 over 0 to 255. If that range is empty, the scale
// is 1.
extern const Op kDynamicQuantize;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_QUANTIZED_QUANTIZE_H_
