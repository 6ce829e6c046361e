// Convolutions and pooling. Each is wrapped in Transposes to channels last and
// back, which the layout pass then cancels between layers.

#include <algorithm>

#include "graph/base/limits.h"
#include "graph/import/onnx/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/layers.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// A list attribute, or `count` copies of its default.
Value IntsOr(NodeContext& n, const char* name, size_t count, int64_t fallback) {
  return n.Ints(name).empty() ? n.IntsLiteral(Shape(count, fallback))
                              : n.IntsLiteral(n.Ints(name));
}

// For each spatial axis, its two paddings together.
Value TotalPadding(NodeContext& n, size_t axes) {
  return Binary(ops::kReduceSum,
                Reshape(IntsOr(n, "pads", 2 * axes, 0), {2, -1}),
                n.IntLiteral(0));
}

absl::Status LowerConv(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(1));
  return n.Yield(ToChannelsFirst(Convolution(n, rank), rank));
}

absl::Status LowerConvTranspose(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(1));
  Outputs inputs = {ToChannelsLast(n.input(0), rank), n.input(1)};
  Attrs attrs = FilterAttrs(n);
  attrs.Set({"output_padding", n.Ints("output_padding")});
  if (!n.Ints("output_shape").empty()) {
    inputs.push_back(n.IntsLiteral(n.Ints("output_shape")));
    // The padding then follows from the shape.
    if (attrs.Enum<ops::Padding>("padding") != ops::Padding::kSameUpper) {
      attrs.Set({"padding", ops::Padding::kSameLower});
    }
  }
  const Value y = n.Add(ops::kConvTranspose, inputs, attrs);
  return n.Yield(ToChannelsFirst(n.has_input(2) ? y + n.input(2) : y, rank));
}

// Adding overlapping blocks back into an image is a transposed convolution
// whose filters each hold a single 1.
absl::Status LowerCol2Im(NodeContext& n) {
  const Value x = n.input(0);
  const Value image = n.input(1);
  const Value block = n.input(2);
  const int64_t axes = std::max(image.info().dim(0), block.info().dim(0));
  if (axes < 1 || axes > 3) return Unsupported("other than 1 to 3 dimensions");
  const Value span = IntsOr(n, "dilations", axes, 1) * (block - 1) + 1;
  const Value blocks =
      (image + TotalPadding(n, axes) - span) / IntsOr(n, "strides", axes, 1) +
      1;
  const Value taps = Unary(ops::kReduceProd, block, {{"keep_dims", true}});
  const Value identity =
      n.Add(ops::kOneHot, {Iota(taps), AsScalar(taps), x.Like(1), x.Like(0)});
  const Value filter =
      Reshape(identity, Concat({taps, n.IntsLiteral({1}), block}));
  const Value channels = Dim(x, 1) / taps;
  const Value columns =
      Reshape(x, Concat({Dim(x, 0) * channels, taps, blocks}));
  const Value planes = n.Add(
      ops::kConvTranspose,
      {ToChannelsLast(columns, static_cast<int>(axes) + 2), filter, image},
      FilterAttrs(n));
  return n.Yield(Reshape(planes, Concat({Dim(x, 0), channels, image})));
}

// A depthwise convolution over time that carries its last inputs as state.
absl::Status LowerCausalConvWithState(NodeContext& n) {
  const Value x = n.input(0);
  const Value filter = n.input(1);
  const Value past =
      n.has_input(3)
          ? n.input(3)
          : Fill(Concat({ShapeOf(x, 0, 2), Dim(filter, 2) - 1}), x.Like(0));
  const Value padded = Concat({past, x}, 2);
  Value y = Binary(ops::kConv, ToChannelsLast(padded, 3), filter,
                   {{"filter_layout", ops::FilterLayout::kOutInSpatial}});
  if (n.has_input(2)) y = y + n.input(2);
  if (n.Choice("activation", {"none", "silu", "swish"}) != 0) {
    y = Unary(ops::kSwish, y);
  }
  return n.Yield(
      {ToChannelsFirst(y, 3),
       n.Add(ops::kSlice, {padded, Dim(x, 2), n.IntsLiteral({kToEnd}),
                           n.IntsLiteral({2})})});
}

Attrs PoolAttrs(NodeContext& n) {
  if (n.Ints("kernel_shape").empty()) {
    n.Note(Invalid("attribute 'kernel_shape' is missing"));
  }
  Attrs attrs = WindowAttrs(n);
  attrs.Set({"window", n.Ints("kernel_shape")});
  attrs.Set({"ceil_mode", n.Bool("ceil_mode")});
  attrs.Set({"signed_slack", true});
  return attrs;
}

absl::Status LowerMaxPool(NodeContext& n) {
  const int rank = ImageRank(n.input(0));
  const Value x = ToChannelsLast(n.input(0), rank);
  Attrs attrs = PoolAttrs(n);
  const bool reversed = n.Bool("storage_order");
  if (!n.wants(1)) {
    return n.Yield(ToChannelsFirst(Unary(ops::kMaxPool, x, attrs), rank));
  }
  attrs.Set({"index_order", reversed ? ops::IndexOrder::kChannelsFirstReversed
                                     : ops::IndexOrder::kChannelsFirst});
  const Value y = Unary(ops::kMaxPoolWithIndices, x, attrs);
  return n.Yield(
      {ToChannelsFirst(y, rank), ToChannelsFirst(y.WithPort(1), rank)});
}

absl::Status LowerAveragePool(NodeContext& n) {
  const int rank = ImageRank(n.input(0));
  // As in ONNX Runtime, which has a kernel of its own for this case.
  const bool whole_windows = n.opset() < 19 && !n.Bool("ceil_mode");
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
  Attrs attrs = PoolAttrs(n);
  attrs.Set({"count_overhang", true});
  const Value mean = Unary(ops::kAveragePool, x, attrs);
  const auto taps = static_cast<double>(NumElements(n.Ints("kernel_shape")));
  return n.Yield(ToChannelsFirst(RootP(mean * taps), rank));
}

Value OverSpace(const Op& op, Value x) {
  return Binary(op, x, AxesFrom(x, 2), {{"keep_dims", true}});
}

template <const Op& kOp>
absl::Status LowerGlobalPool(NodeContext& n) {
  return n.Yield(OverSpace(kOp, n.input(0)));
}

absl::Status LowerGlobalLpPool(NodeContext& n) {
  return n.Yield(RootP(OverSpace(ops::kReduceSum, PowerP(n.input(0)))));
}

// The indices are offsets into the result, as MaxPool gives them.
absl::Status LowerMaxUnpool(NodeContext& n) {
  const Value x = n.input(0);
  const size_t axes = n.Ints("kernel_shape").size();
  const Value space = (ShapeOf(x, 2) - 1) * IntsOr(n, "strides", axes, 1) +
                      n.IntsLiteral(n.Ints("kernel_shape")) -
                      TotalPadding(n, axes);
  const Value shape =
      n.has_input(2) ? n.input(2) : Concat({ShapeOf(x, 0, 2), space});
  const Value flat = n.Add(
      ops::kScatterElements,
      {AsVector(Fill(shape, x.Like(0))), AsVector(n.input(1)), AsVector(x)});
  return n.Yield(Reshape(flat, shape));
}

}  // namespace

Attrs WindowAttrs(NodeContext& n) {
  enum { kNotSet, kValid, kSameUpper, kSameLower };
  Attrs attrs = {{"strides", n.Ints("strides")},
                 {"dilations", n.Ints("dilations")}};
  const absl::Span<const int64_t> pads = n.Ints("pads");
  switch (
      n.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    case kNotSet:
      attrs.Set({"pads", pads});
      break;
    case kSameUpper:
      attrs.Set({"padding", ops::Padding::kSameUpper});
      break;
    case kSameLower:
      attrs.Set({"padding", ops::Padding::kSameLower});
      break;
  }
  return attrs;
}

Attrs FilterAttrs(NodeContext& n) {
  Attrs attrs = WindowAttrs(n);
  attrs.Set({"filter_layout", ops::FilterLayout::kOutInSpatial});
  attrs.Set({"groups", n.Int("group", 1)});
  return attrs;
}

Value AveragePool(Value image, bool whole_windows) {
  NodeContext& n = image.node();
  Attrs attrs = PoolAttrs(n);
  if (n.Bool("count_include_pad")) {
    attrs.Set({whole_windows ? "count_overhang" : "count_include_pad", true});
  }
  return Unary(ops::kAveragePool, image, attrs);
}

int ImageRank(Value image, std::optional<Value> filter) {
  const size_t axes = image.node().Ints("kernel_shape").size();
  if (axes > 0) return static_cast<int>(std::min<size_t>(axes + 2, kMaxRank));
  return filter && filter->rank() >= 0 ? filter->rank() : image.rank();
}

// Strides that are longer than the filter can leave pixels over even without
// padding. For a SAME auto_pad, ONNX Runtime then skips some at the start.
Value ConvolvedImage(Value filter, int rank) {
  NodeContext& n = filter.node();
  const Attrs attrs = WindowAttrs(n);
  const auto padding = attrs.Enum<ops::Padding>("padding");
  const absl::Span<const int64_t> strides = attrs.Ints("strides");
  const absl::Span<const int64_t> dilations = attrs.Ints("dilations");
  Value x = n.input(0);
  for (int i = 0; padding != ops::Padding::kExplicit && i < strides.size();
       ++i) {
    const int axis = i + 2;
    const int64_t taps = axis < filter.rank() ? filter.info().dim(axis) : 1;
    if (strides[i] <= std::max<int64_t>(taps, 1) + 2) continue;
    const Value dilation =
        n.IntLiteral(i < dilations.size() ? dilations[i] : 1);
    const Value spare =
        Binary(ops::kTruncateMod, Dim(x, axis) - 1, n.IntLiteral(strides[i])) -
        (Dim(filter, axis) - 1) * dilation;
    const Value skipped =
        Unary(ops::kRelu,
              spare - (padding == ops::Padding::kSameUpper ? 1 : 2)) /
        2;
    x = Slice(x, axis, skipped, n.IntsLiteral({kToEnd}));
  }
  return ToChannelsLast(x, rank);
}

Value Convolution(NodeContext& n, int rank) {
  const Value y = Binary(ops::kConv, ConvolvedImage(n.input(1), rank),
                         n.input(1), FilterAttrs(n));
  return n.has_input(2) ? y + n.input(2) : y;
}

void AddConvolutionLowerings(OpTable& table) {
  table.Add("AveragePool", LowerAveragePool);
  table.Add("CausalConvWithState", LowerCausalConvWithState);
  table.Add("Col2Im", LowerCol2Im);
  table.Add("Conv", LowerConv);
  table.Add("ConvTranspose", LowerConvTranspose);
  table.Add("GlobalAveragePool", LowerGlobalPool<ops::kReduceMean>);
  table.Add("GlobalLpPool", LowerGlobalLpPool, 2);
  table.Add("GlobalMaxPool", LowerGlobalPool<ops::kReduceMax>);
  table.Add("LpPool", LowerLpPool, 2);
  table.Add("MaxPool", LowerMaxPool);
  table.Add("MaxUnpool", LowerMaxUnpool);
}

}  // namespace sluice::onnx
