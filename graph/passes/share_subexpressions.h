#ifndef GRAPH_PASSES_SHARE_SUBEXPRESSIONS_H_
#define GRAPH_PASSES_SHARE_SUBEXPRESSIONS_H_

#include "graph/analysis/frames.h"
#include "graph/graph.h"

namespace sluice {

// Keeps one of each set of stateless nodes with the same op, attrs, inputs and
// control inputs. Returns how many it removed.
int ShareSubexpressions(Graph& graph, const Frames& frames);

}  // namespace sluice

#endif  // GRAPH_PASSES_SHARE_SUBEXPRESSIONS_H_
