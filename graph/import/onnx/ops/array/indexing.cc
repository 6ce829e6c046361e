// Ops that read, write or find elements by position.

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

template <const auto& kOp>
absl::Status LowerGather(NodeContext& n) {
  return n.Yield(
      n.Add(kOp({.axis = n.Int("axis", 0), .negative = true}), n.inputs()));
}

absl::Status LowerGatherNd(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kGatherNd({.batch_dims = n.Int("batch_dims", 0), .negative = true}),
      n.inputs()));
}

ops::ScatterMode Reduction(NodeContext& n) {
  using enum ops::ScatterMode;
  constexpr ops::ScatterMode kModes[] = {kAssign, kAdd, kMultiply, kMin, kMax};
  return kModes[n.Choice("reduction", {"none", "add", "mul", "min", "max"})];
}

absl::Status LowerScatterElements(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kScatterElements(
          {.axis = n.Int("axis", 0), .mode = Reduction(n), .negative = true}),
      n.inputs()));
}

absl::Status LowerScatterNd(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kScatterNd({.mode = Reduction(n), .negative = true}), n.inputs()));
}

// Writes a run of steps into each batch entry of a key-value cache.
absl::Status LowerTensorScatter(NodeContext& n) {
  const Value cache = n.input(0);
  const Value update = n.input(1);
  const int64_t axis = n.Int("axis", -2);
  Value steps = AlongAxis(Iota(DimAt(update, axis)), update, axis);
  if (n.has_input(2)) steps = steps + AlongAxis(n.input(2), update, 0);
  if (n.Choice("mode", {"linear", "circular"}) == 1) {
    steps = Binary(ops::kFloorMod, steps, DimAt(cache, axis));
  }
  const Value indices = Binary(ops::kBroadcastTo, steps, ShapeOf(update));
  return n.Yield(
      n.Add(ops::kScatterElements({.axis = axis}), {cache, indices, update}));
}

absl::Status LowerOneHot(NodeContext& n) {
  const Value values = n.input(2);
  return n.Yield(
      n.Add(ops::kOneHot({.axis = n.Int("axis", -1), .negative = true}),
            {Cast(n.input(0), DType::kInt64),
             AsScalar(Cast(n.input(1), DType::kInt64)), Pick(values, 1),
             Pick(values, 0)}));
}

absl::Status LowerNonZero(NodeContext& n) {
  // As in NumPy, a scalar counts as a vector.
  Value x = n.input(0);
  if (x.rank() < 1) {
    x = Reshape(x,
                Binary(ops::kBroadcastShapes, ShapeOf(x), n.IntsLiteral({1})));
  }
  return n.Yield(Transpose(Unary(ops::kNonZero, x), {1, 0}));
}

absl::Status LowerCompress(NodeContext& n) {
  const Value x = n.Has("axis") ? n.input(0) : AsVector(n.input(0));
  const int64_t axis = n.Int("axis", 0);
  // ONNX Runtime ignores the rest of a longer condition.
  const Value condition =
      Slice(n.input(1), 0, n.IntsLiteral({0}), DimAt(x, axis));
  const Value kept = Squeeze(Unary(ops::kNonZero, condition), {1});
  return n.Yield(Gather(x, kept, axis));
}

absl::Status LowerUnique(NodeContext& n) {
  ops::UniqueAttrs attrs = {.sorted = n.Bool("sorted", true)};
  if (n.Has("axis")) attrs.axis = n.Int("axis");
  const Value values = n.Add(ops::kUnique(attrs), n.inputs());
  return n.Yield(
      {values, values.WithPort(3), values.WithPort(1), values.WithPort(2)});
}

}  // namespace

void AddIndexingLowerings(OpTable& table) {
  table.Add("Compress", LowerCompress);
  table.Add("Gather", LowerGather<ops::kGather>);
  table.Add("GatherElements", LowerGather<ops::kGatherElements>);
  table.Add("GatherND", LowerGatherNd);
  table.Add("NonZero", LowerNonZero);
  table.Add("OneHot", LowerOneHot);
  table.Add("Scatter", LowerScatterElements);
  table.Add("ScatterElements", LowerScatterElements);
  table.Add("ScatterND", LowerScatterNd);
  table.Add("TensorScatter", LowerTensorScatter);
  table.Add("Unique", LowerUnique);
}

}  // namespace sluice::onnx
