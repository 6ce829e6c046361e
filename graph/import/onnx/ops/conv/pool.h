// The pool that the quantised form contains too.

#ifndef GRAPH_IMPORT_ONNX_OPS_CONV_POOL_H_
#define GRAPH_IMPORT_ONNX_OPS_CONV_POOL_H_

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

// Pools an image that is channels last. With `whole_windows`, count_include_pad
// also counts what overhangs the padding.
Value AveragePool(Value image, bool whole_windows);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_CONV_POOL_H_
