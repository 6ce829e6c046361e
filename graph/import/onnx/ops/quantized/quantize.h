// What the quantised ops share.

#ifndef GRAPH_IMPORT_ONNX_OPS_QUANTIZED_QUANTIZE_H_
#define GRAPH_IMPORT_ONNX_OPS_QUANTIZED_QUANTIZE_H_

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

Value AsFloat(Value x);

// Input i, a zero point, which is 0 if it is left out.
Value ZeroPoint(LoweringContext& n, int i, DType dtype);

// `bits` is 0 for all those of the zero point's dtype.
Value Quantize(Value x, Value scale, Value zero, int bits = 0);

// For the weights that ONNX Runtime quantises in blocks.
absl::Status CheckBlockSize(int64_t block);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_QUANTIZED_QUANTIZE_H_
