#ifndef GRAPH_IMPORT_TENSORFLOW_OPS_CONTROL_CONTROL_FLOW_H_
#define GRAPH_IMPORT_TENSORFLOW_OPS_CONTROL_CONTROL_FLOW_H_

#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {

// Lowers a node to the body of `function`.
absl::Status LowerCall(NodeContext& c, const Callee& function);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OPS_CONTROL_CONTROL_FLOW_H_
