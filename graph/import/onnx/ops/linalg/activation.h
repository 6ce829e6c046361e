// The activation of the fused ops that ONNX Runtime's optimisers write. These
// are taken apart, and Sluice's own passes fuse what suits its kernels.

#ifndef GRAPH_IMPORT_ONNX_OPS_LINALG_ACTIVATION_H_
#define GRAPH_IMPORT_ONNX_OPS_LINALG_ACTIVATION_H_

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

// Applies the node's activation, whose parameters are `alpha` and `beta`.
Value Activate(Value x, float alpha, float beta);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LINALG_ACTIVATION_H_
