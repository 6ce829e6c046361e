// What the nodes that one lowering added depend on.

#ifndef GRAPH_IMPORT_TENSORFLOW_DEPENDENCIES_H_
#define GRAPH_IMPORT_TENSORFLOW_DEPENDENCIES_H_

#include "graph/builder.h"

namespace sluice::tensorflow {

// The stateful nodes from `first` on that no other node waits for.
Outputs LooseEffects(const Graph& graph, NodeId first);

// Those of the sorted `inputs` that `output` does not wait for, going through
// nodes from `first` on only.
Outputs NotAwaitedBy(const Graph& graph, NodeId first, Output output,
                     const Outputs& inputs);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_DEPENDENCIES_H_
