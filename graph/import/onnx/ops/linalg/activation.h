// The activation of the fused ops that ONNX Runtime's optimisers write. These
// are taken apart, and Sluice's own passes fuse what suits its kernels.

#ifndef GRAPH_IMPORT_ONNX_OPS_LINALG_ACTIVATION_H_
#define GRAPH_IMPORT_ONNX_OPS_LINALG_ACTIVATION_H_

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

// These apply the node's activation. Its parameters have no defaults, and are
// in the list activation_params, or in activation_alpha and so on.
Value ActivateByList(Value x);
Value ActivateByAttributes(Value x);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LINALG_ACTIVATION_H_
