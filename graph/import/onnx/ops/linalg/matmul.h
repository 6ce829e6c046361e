// A product that recurrent layers and quantised ops both contain.

#ifndef GRAPH_IMPORT_ONNX_OPS_LINALG_MATMUL_H_
#define GRAPH_IMPORT_ONNX_OPS_LINALG_MATMUL_H_

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

// x times 8-bit weights, with x quantised to suit its own range.
Value QuantizingProduct(Value x, Value weights, Value scale, Value zero);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LINALG_MATMUL_H_
