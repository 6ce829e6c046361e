// Closures of a set of nodes over data, control and back edges.

#ifndef GRAPH_ANALYSIS_REACH_H_
#define GRAPH_ANALYSIS_REACH_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/graph.h"

namespace sluice {

std::vector<bool> WithAncestors(const Graph& graph, std::vector<bool> nodes);
std::vector<bool> WithDescendants(const Graph& graph, std::vector<bool> nodes);
// Like WithAncestors, but over only the data edges that `follows` accepts.
std::vector<bool> WithInputs(
    const Graph& graph, std::vector<bool> nodes,
    absl::FunctionRef<bool(Output from, NodeId to)> follows);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_REACH_H_
