#ifndef GRAPH_ANALYSIS_COUNTED_LOOPS_H_
#define GRAPH_ANALYSIS_COUNTED_LOOPS_H_

#include <vector>

#include "graph/analysis/deadness.h"
#include "graph/analysis/frames.h"
#include "graph/graph.h"

namespace sluice {

// By frame, whether the loop is sure to end: it is well formed, and goes round
// only while an integer that rises by one is below an invariant.
std::vector<bool> FindCountedLoops(const Graph& graph, const Frames& frames,
                                   const Deadness& deadness);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_COUNTED_LOOPS_H_
