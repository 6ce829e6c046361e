// What translated nodes depend on.

#ifndef GRAPH_IMPORT_TENSORFLOW_DEPENDENCIES_H_
#define GRAPH_IMPORT_TENSORFLOW_DEPENDENCIES_H_

#include <vector>

#include "graph/builder.h"

namespace sluice::tensorflow {

// For each node, whether a fetch or a target depends on it.
std::vector<bool> NeededNodes(const Graph& graph);

// The stateful nodes from `first` on that no other node waits for.
Outputs LooseEffects(const Graph& graph, NodeId first);

// Those of the sorted `inputs` that `output` does not wait for, going through
// nodes from `first` on only.
Outputs NotAwaitedBy(const Graph& graph, NodeId first, Output output,
                     const Outputs& inputs);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_DEPENDENCIES_H_
