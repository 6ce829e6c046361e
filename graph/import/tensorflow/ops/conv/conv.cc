// Convolutions and their transposes.

#include "graph/ops/conv/conv.h"

#include <utility>

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/conv/window.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerPaddedConvolution(NodeContext& n) {
  ASSIGN_OR_RETURN(Outputs inputs,
                   n.LowerAs("MirrorPad", {n.input(0), n.input(1)}));
  inputs.push_back(n.input(2));
  ASSIGN_OR_RETURN(Outputs outputs, n.LowerAs("Conv2D", std::move(inputs)));
  return n.Yield(std::move(outputs));
}

Lowering Convolution(int spatial_rank, ops::FilterLayout filter) {
  return [=](NodeContext& n) -> absl::Status {
    const Layout layout(n, spatial_rank);
    ops::ConvAttrs attrs{.filter_layout = filter};
    ASSIGN_OR_RETURN(attrs.window, layout.Window(n.Ints("strides")));
    return n.Yield(layout.Out(
        Binary(ops::kConv(attrs), layout.In(n.input(0)), n.input(1))));
  };
}

// The inputs are the result's shape, the filter and the image.
Lowering TransposedConvolution(int spatial_rank, ops::FilterLayout filter) {
  return [=](NodeContext& n) -> absl::Status {
    const Layout layout(n, spatial_rank);
    ops::ConvTransposeAttrs attrs{.filter_layout = filter, .exact = true};
    ASSIGN_OR_RETURN(attrs.window, layout.Window(n.Ints("strides")));
    return n.Yield(layout.Out(n.Add(
        ops::kConvTranspose(attrs),
        {layout.In(n.input(2)), n.input(1), layout.ShapeIn(n.input(0))})));
  };
}

}  // namespace

void AddConvLowerings(LoweringTable& table) {
  constexpr auto kDense = ops::FilterLayout::kSpatialInOut;
  constexpr auto kDepthwise = ops::FilterLayout::kDepthwise;
  table.Add("Conv2D", Convolution(2, kDense));
  table.Add("FusedPadConv2D", LowerPaddedConvolution);
  table.Add("Conv3D", Convolution(3, kDense));
  table.Add("DepthwiseConv2dNative", Convolution(2, kDepthwise));
  table.Add("Conv2DBackpropInput", TransposedConvolution(2, kDense));
  table.Add("Conv3DBackpropInputV2", TransposedConvolution(3, kDense));
  table.Add("DepthwiseConv2dNativeBackpropInput",
            TransposedConvolution(2, kDepthwise));
}

}  // namespace sluice::tensorflow
