// Convolutions, of images as graph/ops/conv/window.h describes them.

#ifndef GRAPH_OPS_CONV_CONV_H_
#define GRAPH_OPS_CONV_CONV_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "graph/op.h"
#include "graph/ops/conv/window.h"
#include "graph/ops/linalg/epilogue.h"

namespace sluice::ops {

// Kernels pack filters straight from any of these, so none needs a Transpose.
enum class FilterLayout : uint8_t {
  kSpatialInOut,  // [spatial..., in / groups, out]
  kOutInSpatial,  // [out, in / groups, spatial...]
  kDepthwise,     // [spatial..., in, out / in], with one group for each input
};

// (image, filter) -> image: cross-correlation, padded with zeros.
// Takes floats and 32- and 64-bit integers.
struct ConvAttrs {
  PlacedEpilogue placed_epilogue() const { return {epilogue, 2}; }

  WindowAttrs window;
  FilterLayout filter_layout = FilterLayout::kSpatialInOut;
  // The number follows from the channels, and this must agree.
  std::optional<int64_t> groups;
  EpilogueAttrs epilogue;
};
extern const OpWith<ConvAttrs> kConv;

// (image, filter, optional sizes) -> image: the gradient of a Conv with respect
// to its input. The filter and its layout are that Conv's, so its `out` is the
// channels of `image`. `sizes` holds the result's spatial dimensions, or its
// whole shape. Without it they are (input - 1) * stride + dilated filter - pads
// + output_padding, and for the kSame paddings at most input * stride.
struct ConvTransposeAttrs {
  WindowAttrs window;
  FilterLayout filter_layout = FilterLayout::kSpatialInOut;
  // By default 1, or what a whole shape in `sizes` implies.
  std::optional<int64_t> groups;
  Shape output_padding;  // one for each spatial dimension; all 0 if empty
  // Fail unless that Conv of the result has the shape of `image`.
  bool exact = false;
};
extern const OpWith<ConvTransposeAttrs> kConvTranspose;

// These need the rank of `image` or, failing that, of `filter`.
absl::StatusOr<WindowGeometry> ConvGeometry(const ConvAttrs& attrs,
                                            const TensorInfo& image,
                                            const TensorInfo& filter);
// Describes the Conv whose gradient a ConvTranspose is, so `image` is its
// output. `sizes` is null if the node has no such input.
absl::StatusOr<WindowGeometry> ConvTransposeGeometry(
    const ConvTransposeAttrs& attrs, const TensorInfo& image,
    const TensorInfo& filter, const TensorInfo* sizes);

// For shape rules: makes output 0 the Conv of inputs 0 and 1, in `dtype`.
absl::Status DescribeConv(ShapeContext& c, DType dtype);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONV_CONV_H_
