#ifndef GRAPH_PASSES_PRUNE_H_
#define GRAPH_PASSES_PRUNE_H_

#include <vector>

#include "graph/graph.h"

namespace sluice {

// Keeps the feeds, and whatever the fetches and targets need.
void Prune(Graph& graph);

// The same, but also keeps the `roots` and whatever they need. The nodes that
// stay keep their order and get new numbers.
void PruneTo(Graph& graph, std::vector<bool> roots);

}  // namespace sluice

#endif  // GRAPH_PASSES_PRUNE_H_
