// Ops that read, write or find elements by position.

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/dtype_sets.h"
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

// The mean of each element of input 0 and the updates that `add` adds to it. No
// sum overflows on the way, and integers are rounded down.
Value ScatteredMean(NodeContext& n, const Operation& add) {
  const DType dtype = n.input(0).dtype();
  n.Note(ops::ExpectOneOf(dtype, ops::kReals));
  if (const DType other = n.input(2).dtype(); other != dtype) {
    n.Note(Invalid("cannot mix ", NameOf(dtype), " and ", NameOf(other)));
  }
  const DType wide = IsFloat(dtype)           ? DType::kFloat64
                     : IsSignedInteger(dtype) ? DType::kInt64
                                              : DType::kUint64;
  const auto sum = [&](absl::FunctionRef<Value(Value)> term) {
    return n.Add(add, {term(Cast(n.input(0), wide)), n.input(1),
                       term(Cast(n.input(2), wide))});
  };
  const Value count = sum([](Value x) { return Fill(ShapeOf(x), x.Like(1)); });
  constexpr double kUnit = 0x1p32;
  if (IsFloat(dtype)) {
    const Value mean = sum([](Value x) { return x; }) / count;
    if (dtype != wide) return Cast(mean, dtype);
    const Value shrunk = sum([](Value x) { return x / kUnit; }) / count;
    return Select(Unary(ops::kIsFinite, mean), mean, shrunk * kUnit);
  }
  // A long division, with two digits of 32 bits.
  const Value unit = count.Like(kUnit);
  const Value high =
      sum([&](Value x) { return Binary(ops::kFloorDiv, x, unit); });
  const Value low =
      sum([&](Value x) { return Binary(ops::kFloorMod, x, unit); });
  const Value rest = Binary(ops::kFloorMod, high, count) * unit + low;
  return Cast(Binary(ops::kFloorDiv, high, count) * unit + rest / count, dtype);
}

absl::Status YieldScattered(
    NodeContext& n, absl::FunctionRef<Operation(ops::ScatterMode)> scatter) {
  using enum ops::ScatterMode;
  if (n.String("reduction", "") == "mean") {
    return n.Yield(ScatteredMean(n, scatter(kAdd)));
  }
  constexpr ops::ScatterMode kModes[] = {kAssign, kAdd, kMultiply, kMin, kMax};
  const int mode = n.Choice("reduction", {"none", "add", "mul", "min", "max"});
  return n.Yield(n.Add(scatter(kModes[mode]), n.inputs()));
}

absl::Status LowerScatterElements(NodeContext& n) {
  return YieldScattered(n, [&](ops::ScatterMode mode) {
    return ops::kScatterElements(
        {.axis = n.Int("axis", 0), .mode = mode, .negative = true});
  });
}

absl::Status LowerScatterNd(NodeContext& n) {
  return YieldScattered(n, [](ops::ScatterMode mode) {
    return ops::kScatterNd({.mode = mode, .negative = true});
  });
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
