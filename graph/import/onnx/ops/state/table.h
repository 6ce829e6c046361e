// How ops that look things up list their keys and values.

#ifndef GRAPH_IMPORT_ONNX_OPS_STATE_TABLE_H_
#define GRAPH_IMPORT_ONNX_OPS_STATE_TABLE_H_

#include <string>

#include "graph/import/onnx/lowering.h"

namespace sluice::onnx {

// For each element of x, the value of the last key that equals it, or else
// `fallback`.
absl::StatusOr<Value> LookUp(Value x, Tensor keys, const Tensor& values,
                             const Tensor& fallback);

// 0, 1, ... short of `count`.
Tensor Positions(int64_t count);

// The list in whichever of the attributes prefix_floats, prefix_int64s,
// prefix_strings and prefix_tensor the node has. The first three can be read
// backwards.
Tensor ListAttribute(NodeContext& n, const std::string& prefix,
                     bool backwards = false);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_STATE_TABLE_H_
