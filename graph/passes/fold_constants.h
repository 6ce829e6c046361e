#ifndef GRAPH_PASSES_FOLD_CONSTANTS_H_
#define GRAPH_PASSES_FOLD_CONSTANTS_H_

#include "graph/analysis/frames.h"
#include "graph/analysis/shapes.h"
#include "graph/graph.h"

namespace sluice {

// Replaces the nodes whose values are known by Consts with the same frame and
// deadness, removes the branches that are never taken, and with them
// Identities, idle control edges and whatever is left unread and harmless. A
// node that fails, is stateful or has too large a result stays.
//
// Leaves shapes inferred, and returns the number of nodes it replaced.
int FoldConstants(Graph& graph, const Frames& frames, Folding& folding);

}  // namespace sluice

#endif  // GRAPH_PASSES_FOLD_CONSTANTS_H_
