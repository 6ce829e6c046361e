// How ops that look things up list their keys and values.

#ifndef GRAPH_IMPORT_ONNX_OPS_STATE_TABLE_H_
#define GRAPH_IMPORT_ONNX_OPS_STATE_TABLE_H_

#include <string>

#include "graph/import/onnx/lowering.h"

namespace sluice::onnx {

// The list in whichever of the attributes prefix_floats, prefix_int64s,
// prefix_strings and prefix_tensor the node has. The first three can be read
// backwards.
Tensor ListAttribute(NodeContext& n, const std::string& prefix,
                     bool backwards = false);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_STATE_TABLE_H_
