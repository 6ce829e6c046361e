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

struct DequantizeAttrs {
  int64_t axis = 0;
  int64_t block = 0;
  int bits = 8;  // 4 promises that x and its zero points need no more
};

// (int8 or uint8 x, float32 scale, zero) -> (x - zero) * scale, with a scalar
// scale and a scalar zero of x's dtype.
extern const OpWith<DequantizeAttrs> kDequantize;

// The same with a vector of scales, one for each index along `axis`. With a
// `block`, that many neighbours along the axis share a scale instead, and the
// scales have x's other dimensions. There is one zero, or one for each scale.
extern const OpWith<DequantizeAttrs> kDequantizeAlong;

// (a, a_scale, a_zero, b, b_scale, b_zero, scale, zero) -> the Quantize of the
// sum of two Dequantizes of one shape.
struct QuantizedAddAttrs {
  bool rectifies = false;  // with a Relu between
};
extern const OpWith<QuantizedAddAttrs> kQuantizedAdd;

// For rules. It passes if the dtype is unknown.
absl::Status ExpectBytes(const TensorInfo& info, const char* what);

// (float32 x) -> (uint8 y, scale, zero): Quantize, with the scale and zero that
// spread the range of x and 0 over 0 to 255. If that range is empty, the scale
// is 1.
extern const Op kDynamicQuantize;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_QUANTIZED_QUANTIZE_H_
