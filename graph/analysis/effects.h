#ifndef GRAPH_ANALYSIS_EFFECTS_H_
#define GRAPH_ANALYSIS_EFFECTS_H_

#include <vector>

#include "graph/analysis/deadness.h"
#include "graph/analysis/frames.h"
#include "graph/graph.h"

namespace sluice {

// Where the order of nodes matters for more than their values. An *event* is a
// stateful node, or one that might fail before a stateful node runs or a loop
// that may be endless begins. A rewrite must keep every path from an event.
struct Effects {
  std::vector<bool> is_event;
  // Whether the node is an event or comes after one.
  std::vector<bool> follows_event;
};

Effects AnalyzeEffects(const Graph& graph, const Frames& frames,
                       const Deadness& deadness);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_EFFECTS_H_
