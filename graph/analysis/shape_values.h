// Follows sizes through the small integer tensors in which graphs compute
// shapes, so that Shape, Gather, Concat and their arithmetic need not run:
//
//   Concat(Gather(Shape(x), [0, 1]), [12, 32])      is [s0, s1, 12, 32]

#ifndef GRAPH_ANALYSIS_SHAPE_VALUES_H_
#define GRAPH_ANALYSIS_SHAPE_VALUES_H_

#include "graph/analysis/folding.h"
#include "graph/graph.h"

namespace sluice {

// Gives the node's outputs their `integers` or values, where those follow from
// its inputs'. Its rule has passed. If it gives any, the node cannot fail.
void FollowSizes(Node& node, absl::Span<const TensorInfo* const> inputs,
                 Evaluator evaluate);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_SHAPE_VALUES_H_
