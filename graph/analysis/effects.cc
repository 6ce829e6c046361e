#include "graph/analysis/effects.h"

#include <algorithm>

#include "graph/analysis/reach.h"
#include "graph/analysis/shapes.h"

namespace sluice {

Effects AnalyzeEffects(const Graph& graph) {
  std::vector<bool> stateful(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    stateful[id] = graph[id].op->is(Op::kStateful);
  }
  if (std::count(stateful.begin(), stateful.end(), true) == 0)
    return {stateful, stateful};
  std::vector<bool> is_event = WithAncestors(graph, stateful);
  for (NodeId id = 0; id < graph.size(); ++id) {
    is_event[id] = is_event[id] && !IsHarmless(graph, id);
  }
  return {is_event, WithDescendants(graph, is_event)};
}

}  // namespace sluice
