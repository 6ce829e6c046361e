#include "graph/import/tensorflow/ops/array/with_axis.h"

#include "graph/base/limits.h"
#include "graph/import/expressions.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

using AddNode = absl::FunctionRef<absl::StatusOr<Outputs>(int64_t axis)>;

// Chooses among the axes up to `last`.
absl::StatusOr<Outputs> Choose(Value axis, int last, AddNode add) {
  if (last == 0) return add(0);
  return axis.node().builder().Cond(
      Binary(ops::kEqual, axis, axis.node().IntLiteral(last)),
      [&] { return add(last); }, [&] { return Choose(axis, last - 1, add); });
}

}  // namespace

absl::Status YieldWithAxis(NodeContext& n, Value axis, const Outputs& inputs,
                           absl::FunctionRef<Operation(int64_t axis)> along) {
  const auto add = [&](int64_t chosen) -> absl::StatusOr<Outputs> {
    return n.builder().AllOutputs(n.Add(along(chosen), inputs));
  };
  if (const Tensor* known = axis.constant()) {
    if (known->size() != 1 || !IsInteger(known->dtype())) {
      return Invalid("the axis must be one integer, not ", known->TypeString());
    }
    return n.Yield(*add(IntAt(*known, 0)));
  }
  if (inputs.empty()) return Invalid("it has only an axis");
  const Value x = n.Wrap(inputs[0]);
  const int rank = x.rank() > 0 ? x.rank() : kMaxRank;
  // The Gather checks the axis, and counts it from the front.
  const Value checked = Binary(ops::kGather({.negative = true}),
                               Iota(Unary(ops::kRank, x)), AsScalar(axis));
  ASSIGN_OR_RETURN(const Outputs results, Choose(checked, rank - 1, add));
  return n.Yield(results);
}

}  // namespace sluice::tensorflow
