#include "graph/passes/rewrites/transposition.h"

#include <algorithm>

#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"

namespace sluice {

std::optional<Transposition> Transposition::Of(const Rewriter& r,
                                               Output output) {
  const Node* node = r.Match(output, ops::kTranspose);
  if (!node) return std::nullopt;
  const Output source = node->inputs[0];
  const int rank = r.info(source).rank();
  const bool given = node->inputs.size() > 1;
  const Tensor* value = given ? r.value(node->inputs[1]) : nullptr;
  if (rank < 0 || r.info(output).rank() != rank || (given && !value) ||
      !r.LiveTogether(source, output)) {
    return std::nullopt;
  }
  const absl::StatusOr<Shape> perm = ops::PermutationOf(value, rank);
  if (!perm.ok()) return std::nullopt;
  return Transposition{source, *perm};
}

Shape Permuted(ops::DimSpan values, ops::DimSpan perm) {
  Shape result;
  for (const int64_t axis : perm) result.push_back(values[axis]);
  return result;
}

Dims Permuted(DimsView dims, ops::DimSpan perm) {
  Dims result;
  for (const int64_t axis : perm) result.push_back(dims[axis]);
  return result;
}

bool KeepsElementOrder(DimsView dims, ops::DimSpan perm) {
  Shape moved;
  for (const int64_t axis : perm) {
    if (dims[axis] != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved);
}

Output WithLastTwoSwapped(Rewriter& r, Output x, NodeId like) {
  const int rank = r.info(x).rank();
  if (rank < 2) return x;
  Shape perm = ops::AllAxes(rank);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return r.Add(ops::kTranspose, {x, IntsLiteral(r, perm)}, like);
}

Output IntsLiteral(Rewriter& r, ops::DimSpan values) {
  return r.Literal(Tensor::Vector(values));
}

}  // namespace sluice
