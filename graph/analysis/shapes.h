#ifndef GRAPH_ANALYSIS_SHAPES_H_
#define GRAPH_ANALYSIS_SHAPES_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/analysis/frames.h"
#include "graph/graph.h"

namespace sluice {

// Runs one op, or fails rather than make a tensor beyond `max_bytes`. It is
// handed in, so that graphs need not know of kernels.
using Evaluator = absl::StatusOr<std::vector<Tensor>> (*)(
    const Op& op, const Attrs& attrs, absl::Span<const Tensor> inputs,
    size_t max_bytes);

// Describes every node's outputs anew, in Node::outputs. A loop variable keeps
// what holds for it in every iteration. A node whose rule fails is left for the
// run to report.
//
// With an evaluator it also computes the values that follow from constants and
// shapes, and finds the branches that a constant predicate never takes. The
// result tells, for each node, whether it is in one.
std::vector<bool> InferShapes(Graph& graph, const Frames& frames,
                              Evaluator evaluate = nullptr);

// Whether it is known that the node has no effect and cannot fail.
bool IsHarmless(const Graph& graph, NodeId id);

// Whether the node's shape rule has passed on all that it will ever be told, so
// that one kernel serves every run.
bool IsStatic(const Graph& graph, NodeId id);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_SHAPES_H_
