// float16 is a storage format: ops compute in float32, and so is what passes
// between them. A value is rounded only where it is fetched, stored in a list,
// variable or table, taken as bits or text, or meets a Cast that `rounds`.
//
//   Div(x, Sqrt(ReduceSum(Square(x))))      x: float16
//
// becomes the following, in which the squares cannot overflow:
//
//   w = Cast(x, float32)
//   Cast(Div(w, Sqrt(ReduceSum(Square(w)))), float16)
//
// The same goes for bfloat16.
//
// Ops that only move elements stay in float16 while all their inputs are, so a
// Gather from an embedding table widens only the rows that it takes.

#ifndef GRAPH_PASSES_WIDEN_FLOAT16_H_
#define GRAPH_PASSES_WIDEN_FLOAT16_H_

#include "absl/status/status.h"
#include "graph/analysis/folding.h"
#include "graph/graph.h"

namespace sluice {

// This defines results, so unlike an optimisation it always runs. The graph
// must be pruned, and its shapes must be inferred again afterwards.
absl::Status WidenFloat16(Graph& graph, Folding& folding);

}  // namespace sluice

#endif  // GRAPH_PASSES_WIDEN_FLOAT16_H_
