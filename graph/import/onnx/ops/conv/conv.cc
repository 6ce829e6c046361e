#include "graph/import/onnx/ops/conv/conv.h"

#include <algorithm>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/conv/window.h"
#include "graph/import/onnx/ops/linalg/activation.h"
#include "graph/ops/array/array.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::onnx {
namespace {

// Plus the bias that is input 2. Only the result is channels last.
Value Convolution(Value x, Value filter, int rank) {
  LoweringContext& n = x.node();
  const Value y = Binary(ops::kConv(ConvAttrsOf(n)),
                         ConvolvedImage(x, filter, rank), filter);
  return n.has_input(2) ? y + n.input(2) : y;
}

absl::Status LowerConv(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(1));
  return n.Yield(
      ToChannelsFirst(Convolution(n.input(0), n.input(1), rank), rank));
}

// The image's Transpose cancels the one in Convolution.
absl::Status LowerNhwcConv(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(1));
  return n.Yield(Convolution(ToChannelsFirst(n.input(0), rank),
                             ToChannelsFirst(n.input(1), rank), rank));
}

absl::Status LowerFusedConv(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(1));
  Value y = Convolution(n.input(0), n.input(1), rank);
  if (n.has_input(3)) y = y + ToChannelsLast(n.input(3), rank);
  return n.Yield(ToChannelsFirst(ActivateByList(y), rank));
}

ops::ConvTransposeAttrs ConvTransposeAttrsOf(LoweringContext& n) {
  const ops::ConvAttrs conv = ConvAttrsOf(n);
  return {.window = conv.window,
          .filter_layout = conv.filter_layout,
          .groups = conv.groups};
}

absl::Status LowerConvTranspose(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(1));
  Outputs inputs = {ToChannelsLast(n.input(0), rank), n.input(1)};
  ops::ConvTransposeAttrs attrs = ConvTransposeAttrsOf(n);
  attrs.output_padding = PerAxis(n, "output_padding");
  if (!n.IntsOrNone("output_shape").empty()) {
    inputs.push_back(n.IntsLiteral(n.IntsOrNone("output_shape")));
    // The padding then follows from the shape.
    if (attrs.window.padding != ops::Padding::kSameUpper) {
      attrs.window.padding = ops::Padding::kSameLower;
    }
  }
  const Value y = n.Add(ops::kConvTranspose(attrs), inputs);
  return n.Yield(ToChannelsFirst(n.has_input(2) ? y + n.input(2) : y, rank));
}

// Adding overlapping blocks back into an image is a transposed convolution
// whose filters each hold a single 1.
absl::Status LowerCol2Im(NodeContext& n) {
  const Value x = n.input(0);
  const Value image = n.input(1);
  const Value block = n.input(2);
  const int64_t axes = std::max(image.info().dim(0), block.info().dim(0));
  if (axes < 1 || axes > 3) {
    return Unsupported("image_shape ", image.info().ToString(),
                       ", which is not known to have 1 to 3 elements");
  }
  const Value span = IntsOr(n, "dilations", axes, 1) * (block - 1) + 1;
  const Value blocks =
      (image + TotalPadding(n, axes) - span) / IntsOr(n, "strides", axes, 1) +
      1;
  const Value taps = Unary(ops::kReduceProd({.keep_dims = true}), block);
  const Value identity =
      n.Add(ops::kOneHot, {Iota(taps), AsScalar(taps), x.Like(1), x.Like(0)});
  const Value filter =
      Reshape(identity, Concat({taps, n.IntsLiteral({1}), block}));
  const Value channels = DimAt(x, 1) / taps;
  const Value columns =
      Reshape(x, Concat({DimAt(x, 0) * channels, taps, blocks}));
  const Value planes = n.Add(
      ops::kConvTranspose(ConvTransposeAttrsOf(n)),
      {ToChannelsLast(columns, static_cast<int>(axes) + 2), filter, image});
  return n.Yield(Reshape(planes, Concat({DimAt(x, 0), channels, image})));
}

// A depthwise convolution over time that carries its last inputs as state.
absl::Status LowerCausalConvWithState(NodeContext& n) {
  const Value x = n.input(0);
  const Value filter = n.input(1);
  const int64_t dilation = n.Int("dilation", 1);
  if (dilation < 1) return Invalid("dilation must be positive, not ", dilation);
  const Value history = (DimAt(filter, 2) - 1) * n.IntLiteral(dilation);
  // The Reshape fails for a state of another length.
  const Value past =
      n.has_input(3)
          ? Reshape(n.input(3), Concat({ShapeOf(n.input(3), 0, 2), history}))
          : Fill(Concat({ShapeOf(x, 0, 2), history}), x.Like(0));
  const Value padded = Concat({past, x}, 2);
  Value y =
      Binary(ops::kConv({.window = {.dilations = {dilation}},
                         .filter_layout = ops::FilterLayout::kOutInSpatial}),
             ToChannelsLast(padded, 3), filter);
  if (n.has_input(2)) y = y + n.input(2);
  if (n.Choice("activation", {"none", "silu", "swish"}) != 0) {
    y = Unary(ops::kSwish, y);
  }
  return n.Yield(
      {ToChannelsFirst(y, 3),
       n.Add(ops::kSlice, {padded, DimAt(x, 2), n.IntsLiteral({kToEnd}),
                           n.IntsLiteral({2})})});
}

}  // namespace

ops::ConvAttrs ConvAttrsOf(LoweringContext& n) {
  return {.window = WindowAttrsOf(n),
          .filter_layout = ops::FilterLayout::kOutInSpatial,
          .groups = n.Int("group", 1)};
}

// Strides that are longer than the filter can leave pixels over even without
// padding. For a SAME auto_pad, ONNX Runtime then skips some at the start.
Value ConvolvedImage(Value x, Value filter, int rank) {
  LoweringContext& n = filter.node();
  const ops::WindowAttrs window = WindowAttrsOf(n);
  const ops::Padding padding = window.padding;
  const Shape& strides = window.strides;
  for (int i = 0; padding != ops::Padding::kExplicit && i < strides.size();
       ++i) {
    const int axis = i + 2;
    const int64_t taps = axis < filter.rank() ? filter.info().dim(axis) : 1;
    if (strides[i] <= std::max<int64_t>(taps, 1) + 2) continue;
    const Value dilation =
        n.IntLiteral(i < window.dilations.size() ? window.dilations[i] : 1);
    const Value spare = Binary(ops::kTruncateMod, DimAt(x, axis) - 1,
                               n.IntLiteral(strides[i])) -
                        (DimAt(filter, axis) - 1) * dilation;
    const Value skipped =
        Unary(ops::kRelu,
              spare - (padding == ops::Padding::kSameUpper ? 1 : 2)) /
        2;
    x = Slice(x, axis, skipped, n.IntsLiteral({kToEnd}));
  }
  return ToChannelsLast(x, rank);
}

void AddConvLowerings(OpTable& table) {
  table.Add("CausalConvWithState", LowerCausalConvWithState);
  table.Add("Col2Im", LowerCol2Im);
  table.Add("Conv", LowerConv);
  table.Add("ConvTranspose", LowerConvTranspose);
  table.Add("com.microsoft.FusedConv", LowerFusedConv);
  table.Add("com.microsoft.NhwcConv", LowerNhwcConv);
}

}  // namespace sluice::onnx
