#ifndef GRAPH_PASSES_OPTIMIZE_H_
#define GRAPH_PASSES_OPTIMIZE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/analysis/shapes.h"
#include "graph/graph.h"

namespace sluice {

struct PassReport {
  std::string name;
  int rewrites = 0;
  int nodes_before = 0;
  int nodes_after = 0;
};

// Runs every pass over a pruned graph. No pass changes NaNs, infinities, signed
// zeros, ties, deadness, effects or whether a run fails; fused ops may round
// differently.
absl::StatusOr<std::vector<PassReport>> Optimize(Graph& graph,
                                                 Folding& folding);

}  // namespace sluice

#endif  // GRAPH_PASSES_OPTIMIZE_H_
