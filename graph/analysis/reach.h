// Closures of a set of nodes over data, control and back edges.

#ifndef GRAPH_ANALYSIS_REACH_H_
#define GRAPH_ANALYSIS_REACH_H_

#include <vector>

#include "graph/graph.h"

namespace sluice {

std::vector<bool> WithAncestors(const Graph& graph, std::vector<bool> nodes);
std::vector<bool> WithDescendants(const Graph& graph, std::vector<bool> nodes);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_REACH_H_
