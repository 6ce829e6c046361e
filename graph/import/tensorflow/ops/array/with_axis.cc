#include "graph/import/tensorflow/ops/array/with_axis.h"

#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

using AddNode = absl::FunctionRef<absl::StatusOr<Outputs>(int64_t axis)>;

// Chooses among the axes up to `last`.
absl::StatusOr<Outputs> Choose(Builder& b, Output axis, int last, AddNode add) {
  if (last == 0) return add(0);
  return b.Cond(
      b.Add(ops::kEqual, {axis, b.Int(last)}), [&] { return add(last); },
      [&] { return Choose(b, axis, last - 1, add); });
}

}  // namespace

absl::Status EmitWithAxis(NodeContext& c, const Op& op, const Outputs& inputs,
                          Output axis, const Attrs& attrs) {
  Builder& b = c.builder();
  const auto add = [&](int64_t chosen) -> absl::StatusOr<Outputs> {
    Attrs all = attrs;
    all.Set({"axis", chosen});
    return b.AllOutputs(b.Add(op, inputs, all));
  };
  if (const Tensor* known = b.value(axis)) {
    if (known->size() != 1 || !IsInteger(known->dtype())) {
      return Invalid("the axis must be one integer, not ", known->TypeString());
    }
    return c.SetOutputs(*add(IntAt(*known, 0)));
  }
  const Output x = inputs.empty() ? Output() : inputs[0];
  const int rank = b.info(x).rank() > 0 ? b.info(x).rank() : kMaxRank;
  // The Gather checks the axis, and counts it from the front.
  const Output all =
      b.Add(ops::kRange, {b.Int(0), b.Add(ops::kRank, {x}), b.Int(1)});
  const Output scalar = b.Add(ops::kReshape, {axis, b.Ints({})});
  const Output checked =
      b.Add(ops::kGather, {all, scalar}, {{"negative", true}});
  ASSIGN_OR_RETURN(const Outputs results, Choose(b, checked, rank - 1, add));
  return c.SetOutputs(results);
}

}  // namespace sluice::tensorflow
