#include "graph/import/onnx/ops/conv/pool.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/conv/window.h"
#include "graph/ops/array/array.h"
#include "graph/ops/conv/pool.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

ops::PoolAttrs PoolAttrsOf(LoweringContext& n) {
  ops::PoolAttrs attrs = {.size = PerAxis(n, "kernel_shape")};
  if (attrs.size.empty()) {
    n.Note(Invalid("attribute 'kernel_shape' is missing"));
  }
  attrs.window = WindowAttrsOf(n);
  attrs.window.ceil_mode = n.Bool("ceil_mode", false);
  attrs.window.signed_slack = true;
  return attrs;
}

absl::Status LowerMaxPool(NodeContext& n) {
  const int rank = ImageRank(n.input(0));
  const Value x = ToChannelsLast(n.input(0), rank);
  ops::PoolAttrs attrs = PoolAttrsOf(n);
  const bool reversed = n.Bool("storage_order", false);
  if (!n.wants(1)) {
    return n.Yield(ToChannelsFirst(Unary(ops::kMaxPool(attrs), x), rank));
  }
  attrs.index_order = reversed ? ops::IndexOrder::kChannelsFirstReversed
                               : ops::IndexOrder::kChannelsFirst;
  const Value y = Unary(ops::kMaxPoolWithIndices(attrs), x);
  return n.Yield(
      {ToChannelsFirst(y, rank), ToChannelsFirst(y.WithPort(1), rank)});
}

absl::Status LowerNhwcMaxPool(NodeContext& n) {
  return n.Yield(Unary(ops::kMaxPool(PoolAttrsOf(n)), n.input(0)));
}

absl::Status LowerAveragePool(NodeContext& n) {
  const int rank = ImageRank(n.input(0));
  // As in ONNX Runtime, which has a kernel of its own for this case.
  const bool whole_windows = n.opset() < 19 && !n.Bool("ceil_mode", false);
  return n.Yield(ToChannelsFirst(
      AveragePool(ToChannelsLast(n.input(0), rank), whole_windows), rank));
}

Value PowerP(Value x) {
  return Binary(ops::kPow, Unary(ops::kAbs, x),
                x.Like(static_cast<double>(x.node().Int("p", 2))));
}

Value RootP(Value x) {
  return Binary(ops::kPow, x,
                x.Like(1) / static_cast<double>(x.node().Int("p", 2)));
}

absl::Status LowerLpPool(NodeContext& n) {
  const int rank = ImageRank(n.input(0));
  const Value x = PowerP(ToChannelsLast(n.input(0), rank));
  ops::PoolAttrs attrs = PoolAttrsOf(n);
  attrs.count_overhang = true;
  const Value mean = Unary(ops::kAveragePool(attrs), x);
  const auto taps =
      static_cast<double>(NumElements(n.IntsOrNone("kernel_shape")));
  return n.Yield(ToChannelsFirst(RootP(mean * taps), rank));
}

Value OverSpace(const OpWith<ops::ReduceAttrs>& op, Value x) {
  return Binary(op({.keep_dims = true}), x, AxesFrom(x, 2));
}

template <const auto& kOp>
absl::Status LowerGlobalPool(NodeContext& n) {
  return n.Yield(OverSpace(kOp, n.input(0)));
}

absl::Status LowerGlobalLpPool(NodeContext& n) {
  return n.Yield(RootP(OverSpace(ops::kReduceSum, PowerP(n.input(0)))));
}

// The indices are offsets into the result, as MaxPool gives them.
absl::Status LowerMaxUnpool(NodeContext& n) {
  const Value x = n.input(0);
  const size_t axes = n.IntsOrNone("kernel_shape").size();
  const Value space = (ShapeOf(x, 2) - 1) * IntsOr(n, "strides", axes, 1) +
                      n.IntsLiteral(n.IntsOrNone("kernel_shape")) -
                      TotalPadding(n, axes);
  const Value shape =
      n.has_input(2) ? n.input(2) : Concat({ShapeOf(x, 0, 2), space});
  const Value flat = n.Add(
      ops::kScatterElements,
      {AsVector(Fill(shape, x.Like(0))), AsVector(n.input(1)), AsVector(x)});
  return n.Yield(Reshape(flat, shape));
}

}  // namespace

Value AveragePool(Value image, bool whole_windows) {
  LoweringContext& n = image.node();
  ops::PoolAttrs attrs = PoolAttrsOf(n);
  const bool counts_padding = n.Bool("count_include_pad", false);
  attrs.count_include_pad = counts_padding && !whole_windows;
  attrs.count_overhang = counts_padding && whole_windows;
  return Unary(ops::kAveragePool(attrs), image);
}

void AddPoolLowerings(OpTable& table) {
  table.Add("AveragePool", LowerAveragePool);
  table.Add("GlobalAveragePool", LowerGlobalPool<ops::kReduceMean>);
  table.Add("GlobalLpPool", LowerGlobalLpPool, 2);
  table.Add("GlobalMaxPool", LowerGlobalPool<ops::kReduceMax>);
  table.Add("LpPool", LowerLpPool, 2);
  table.Add("MaxPool", LowerMaxPool);
  table.Add("MaxUnpool", LowerMaxUnpool);
  table.Add("com.microsoft.NhwcMaxPool", LowerNhwcMaxPool);
}

}  // namespace sluice::onnx
