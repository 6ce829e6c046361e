#ifndef GRAPH_ANALYSIS_SHAPES_H_
#define GRAPH_ANALYSIS_SHAPES_H_

#include <vector>

#include "graph/analysis/folding.h"
#include "graph/analysis/frames.h"
#include "graph/graph.h"

namespace sluice {

// Describes every node's outputs anew, in Node::outputs. A loop variable keeps
// what holds for it in every iteration. A node whose rule fails is left for the
// run to report. If the graph has symbols, each dimension that data decides
// gets one. With an evaluator it follows sizes through the arithmetic on
// shapes.
void InferShapes(Graph& graph, const Frames& frames,
                 Evaluator evaluate = nullptr);

// The same, and it computes the values that follow from constants, and finds
// the branches that a constant predicate never takes. The result tells, for
// each node, whether it is in one.
std::vector<bool> InferValues(Graph& graph, const Frames& frames,
                              Folding& folding);

// Whether it is known that the node has no effect and cannot fail.
bool IsHarmless(const Graph& graph, NodeId id);

// Whether the shapes of the feeds decide all that the node's shape rule will
// ever be told, so that its kernel can be prepared before the run.
bool IsSized(const Graph& graph, NodeId id);

// Whether every output is constant, so that the node has nothing to compute.
bool IsConstant(const Node& node);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_SHAPES_H_
