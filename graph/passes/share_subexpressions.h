#ifndef GRAPH_PASSES_SHARE_SUBEXPRESSIONS_H_
#define GRAPH_PASSES_SHARE_SUBEXPRESSIONS_H_

#include "absl/status/statusor.h"
#include "graph/graph.h"

namespace sluice {

// Keeps one of each set of stateless nodes with the same op, attrs, inputs and
// control inputs. Returns how many it removed.
absl::StatusOr<int> ShareSubexpressions(Graph& graph);

}  // namespace sluice

#endif  // GRAPH_PASSES_SHARE_SUBEXPRESSIONS_H_
