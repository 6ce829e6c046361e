// What the layout passes know about Transpose nodes.

#ifndef GRAPH_PASSES_REWRITES_TRANSPOSITION_H_
#define GRAPH_PASSES_REWRITES_TRANSPOSITION_H_

#include <optional>

#include "graph/ops/dims.h"
#include "graph/passes/rewriter.h"

namespace sluice {

// A Transpose that cannot fail: axis i of its result is axis perm[i] of source.
struct Transposition {
  // Nothing unless `output` is one that may be rewritten.
  static std::optional<Transposition> Of(const Rewriter& r, Output output);

  Output source;
  Shape perm;
};

// values[perm[0]], values[perm[1]]... If `values` is itself a permutation, that
// is the one which does both in turn.
Shape Permuted(ops::DimSpan values, ops::DimSpan perm);
Dims Permuted(DimsView dims, ops::DimSpan perm);
using ops::InversePermutation;

// Whether transposing a tensor of these dimensions leaves its elements in
// order.
bool KeepsElementOrder(DimsView dims, ops::DimSpan perm);

// As a product transposes an operand of known rank.
Output WithLastTwoSwapped(Rewriter& r, Output x, NodeId like);

// A Literal int64 vector.
Output IntsLiteral(Rewriter& r, ops::DimSpan values);

}  // namespace sluice

#endif  // GRAPH_PASSES_REWRITES_TRANSPOSITION_H_
