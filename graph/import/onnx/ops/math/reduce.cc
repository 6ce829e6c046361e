// Reductions, scans and sorting.

#include "graph/ops/math/reduce.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// Reduces x along the node's axes.
Value Reduce(const OpWith<ops::ReduceAttrs>& op, Value x, bool keep_dims) {
  LoweringContext& n = x.node();
  Outputs inputs = {x};
  if (!AppendInputOrInts(n, 1, "axes", inputs)) {
    inputs.push_back(n.IntsLiteral({}));
  }
  const ops::ReduceAttrs attrs = {
      .keep_dims = keep_dims,
      .empty_is_all = !n.Bool("noop_with_empty_axes", false),
      // The specification leaves this open, and ONNX Runtime gives 0.
      .zero_if_empty = &op == &ops::kReduceMean};
  return n.Add(op(attrs), inputs);
}

Value Reduce(const OpWith<ops::ReduceAttrs>& op, Value x) {
  return Reduce(op, x, x.node().Bool("keepdims", true));
}

template <const auto& kOp>
absl::Status LowerReduce(NodeContext& n) {
  return n.Yield(Reduce(kOp, n.input(0)));
}

template <const auto& kFirst>
absl::Status LowerSumOf(NodeContext& n) {
  return n.Yield(Reduce(ops::kReduceSum, Unary(kFirst, n.input(0))));
}

// Integers are reduced as floats, and the result is cut back.
template <Value (*kReduce)(Value)>
absl::Status LowerInFloats(NodeContext& n) {
  const DType dtype = n.input(0).dtype();
  const Value x = Cast(n.input(0), IsInteger(dtype) ? DType::kFloat64 : dtype);
  return n.Yield(Cast(kReduce(x), dtype));
}

Value L2(Value x) {
  return Unary(ops::kSqrt, Reduce(ops::kReduceSum, Unary(ops::kSquare, x)));
}

Value LogSum(Value x) { return Unary(ops::kLog, Reduce(ops::kReduceSum, x)); }

Value LogSumExp(Value x) {
  const Value peak = Reduce(ops::kReduceMax, x, /*keep_dims=*/true);
  const Value shift = Select(Unary(ops::kIsFinite, peak), peak, x.Like(0));
  const Value rest = LogSum(Unary(ops::kExp, x - shift));
  return rest + Reshape(shift, ShapeOf(rest));
}

template <const auto& kOp>
absl::Status LowerArgExtreme(NodeContext& n) {
  return n.Yield(Binary(kOp({.keep_dims = n.Bool("keepdims", true),
                             .last = n.Bool("select_last_index", false)}),
                        n.input(0), n.IntLiteral(n.Int("axis", 0))));
}

template <const auto& kOp>
absl::Status LowerCumulative(NodeContext& n) {
  return n.Yield(n.Add(kOp({.exclusive = n.Bool("exclusive", false),
                            .reverse = n.Bool("reverse", false)}),
                       n.inputs()));
}

absl::Status LowerLogCumSumExp(NodeContext& n) {
  return n.Yield(
      Binary(ops::kLogCumSumExp, n.input(0), n.IntLiteral(n.Int("axis", 0))));
}

Value Hardmax(Value x, int64_t axis) {
  LoweringContext& n = x.node();
  // ArgMax needs an element even where the result has none.
  const Value is_empty = Binary(ops::kEqual, DimAt(x, axis), n.IntLiteral(0));
  const Value padded = PadEnd(x, axis, Cast(is_empty, DType::kInt64), 0);
  return n.Add(ops::kOneHot({.axis = axis}),
               {Binary(ops::kArgMax, padded, n.IntLiteral(axis)),
                AsScalar(DimAt(x, axis)), x.Like(1), x.Like(0)});
}

absl::Status LowerHardmax(NodeContext& n) {
  const Value x = n.input(0);
  if (n.opset() >= 13) return n.Yield(Hardmax(x, n.Int("axis", -1)));
  // Earlier, it takes all axes from `axis` on as one.
  const Value rows = Unary(ops::kFlatten({.axis = n.Int("axis", 1)}), x);
  return n.Yield(Reshape(Hardmax(rows, 1), ShapeOf(x)));
}

absl::Status LowerTopK(NodeContext& n) {
  n.Ignore({"sorted"});  // without it, any order will do
  const Value k = n.opset() < 10 ? n.IntLiteral(n.Int("k")) : n.input(1);
  const Value best = Binary(ops::kTopK({.axis = n.Int("axis", -1),
                                        .largest = n.Bool("largest", true)}),
                            n.input(0), k);
  return n.YieldAll(best);
}

}  // namespace

void AddReduceLowerings(OpTable& table) {
  table.Add("ArgMax", LowerArgExtreme<ops::kArgMax>);
  table.Add("ArgMin", LowerArgExtreme<ops::kArgMin>);
  table.Add("CumProd", LowerCumulative<ops::kCumProd>);
  table.Add("CumSum", LowerCumulative<ops::kCumSum>);
  table.Add("Hardmax", LowerHardmax);
  table.Add("LogCumSumExp", LowerLogCumSumExp);
  table.Add("ReduceL1", LowerSumOf<ops::kAbs>);
  table.Add("ReduceL2", LowerInFloats<L2>);
  table.Add("ReduceLogSum", LowerInFloats<LogSum>);
  table.Add("ReduceLogSumExp", LowerInFloats<LogSumExp>);
  table.Add("ReduceMax", LowerReduce<ops::kReduceMax>);
  table.Add("ReduceMean", LowerReduce<ops::kReduceMean>);
  table.Add("ReduceMin", LowerReduce<ops::kReduceMin>);
  table.Add("ReduceProd", LowerReduce<ops::kReduceProd>);
  table.Add("ReduceSum", LowerReduce<ops::kReduceSum>);
  table.Add("ReduceSumSquare", LowerSumOf<ops::kSquare>);
  table.Add("TopK", LowerTopK);
}

}  // namespace sluice::onnx
