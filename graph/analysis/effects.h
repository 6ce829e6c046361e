#ifndef GRAPH_ANALYSIS_EFFECTS_H_
#define GRAPH_ANALYSIS_EFFECTS_H_

#include <vector>

#include "graph/graph.h"

namespace sluice {

// Where the order of nodes matters for more than their values. An *event* is a
// stateful node, or one that might fail before a stateful node runs. A rewrite
// must keep every path from one event to another.
struct Effects {
  std::vector<bool> is_event;
  // Whether the node is an event or comes after one.
  std::vector<bool> follows_event;
};

Effects AnalyzeEffects(const Graph& graph);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_EFFECTS_H_
