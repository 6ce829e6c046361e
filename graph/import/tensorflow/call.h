#ifndef GRAPH_IMPORT_TENSORFLOW_CALL_H_
#define GRAPH_IMPORT_TENSORFLOW_CALL_H_

#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {

// What the whole of a call, branch or loop waits for. It is dead if any input
// is, which takes raw control flow; otherwise its parts may start early.
Outputs Prerequisites(NodeContext& n);

// Lowers a node to the body of `function`.
absl::Status LowerCall(NodeContext& n, const Callee& function);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_CALL_H_
