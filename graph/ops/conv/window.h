// The geometry of convolutions and pooling, which shape rules, passes and
// kernels all work out here. In a WindowGeometry, whatever depends on a
// dimension that is not a number is kUnknownDim.
//
// Images are channels last: [batch, 1 to 3 spatial dimensions, channels].

#ifndef GRAPH_OPS_CONV_WINDOW_H_
#define GRAPH_OPS_CONV_WINDOW_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "graph/op.h"
#include "graph/ops/conv/window_axis.h"

namespace sluice::ops {

// Bounds windows, strides, dilations and pads, so that no position overflows.
inline constexpr int64_t kMaxWindowValue = int64_t{1} << 24;

enum class Padding : uint8_t {
  kExplicit,
  // Just enough for ceil(input / stride) outputs. The odd one goes at the end
  // (upper) or at the start (lower).
  kSameUpper,
  kSameLower,
};

// How a window slides over an image.
struct WindowAttrs {
  // One for each spatial dimension; all 1 if empty.
  Shape strides;
  Shape dilations;
  Padding padding = Padding::kExplicit;
  // For kExplicit, the padding before each spatial dimension and then the
  // padding after each: {top, left, bottom, right}. None if empty.
  Shape pads;
  // Keep a last window that overhangs, unless it starts after the input.
  bool ceil_mode = false;
  // ONNX Runtime's arithmetic for pools whose windows do not fill the image: a
  // first window that overhangs by less than a stride is kept, and the kSame
  // paddings may be negative.
  bool signed_slack = false;
};

// An image and the image that sliding a window over it gives.
struct WindowGeometry {
  TensorInfo Input(DType dtype) const;
  TensorInfo Output(DType dtype) const;

  int64_t taps() const {
    return window[0].taps * window[1].taps * window[2].taps;
  }

  absl::Span<WindowAxis> used_axes() {
    return absl::MakeSpan(window).last(spatial_rank);
  }

  int spatial_rank = 0;
  int64_t batch = kUnknownDim;
  int64_t in_channels = kUnknownDim;
  int64_t out_channels = kUnknownDim;
  int64_t groups = 1;
  Window window;
};

// The steps that ConvGeometry and PoolGeometry share.

// A list of `count` values of at least `least`, which is also the default.
absl::StatusOr<Shape> WindowList(const Shape& values, const char* name,
                                 int count, int64_t least);
// Everything that the attrs say about an image of this rank.
absl::StatusOr<WindowGeometry> ReadWindowAttrs(const WindowAttrs& attrs,
                                               int rank);
// Shares `total` between both ends, for one of the kSame paddings.
void SharePadding(Padding padding, int64_t total, WindowAxis& axis);
// What sliding the window over `image` gives, whose sizes may be formulas.
TensorInfo SlidImage(const TensorInfo& image, const WindowAttrs& attrs,
                     const WindowGeometry& geometry, DType dtype);
// Find the output and the padding from the input and the taps.
absl::Status Slide(const WindowAttrs& attrs, WindowAxis& axis);
absl::Status SlideOver(const TensorInfo& image, const WindowAttrs& attrs,
                       WindowGeometry& geometry);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONV_WINDOW_H_
