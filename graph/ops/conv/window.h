// The geometry of convolutions and pooling, which shape rules, passes and
// kernels all work out here. Whatever depends on an unknown dimension is
// kUnknownDim.

#ifndef GRAPH_OPS_CONV_WINDOW_H_
#define GRAPH_OPS_CONV_WINDOW_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "graph/ops/conv/window_axis.h"
#include "graph/ops/linalg/matmul.h"

namespace sluice::ops {

// Bounds windows, strides, dilations and pads, so that no position overflows.
inline constexpr int64_t kMaxWindowValue = int64_t{1} << 24;

// An image and the image that sliding a window over it gives.
struct WindowGeometry {
  TensorInfo Input(DType dtype) const;
  TensorInfo Output(DType dtype) const;

  int64_t taps() const {
    return window[0].taps * window[1].taps * window[2].taps;
  }

  int spatial_rank = 0;
  int64_t batch = kUnknownDim;
  int64_t in_channels = kUnknownDim;
  int64_t out_channels = kUnknownDim;
  int64_t groups = 1;
  Window window;
};

// These need the rank of `image` or, failing that, of `filter`.
absl::StatusOr<WindowGeometry> PoolGeometry(const Attrs& attrs,
                                            const TensorInfo& image);
absl::StatusOr<WindowGeometry> ConvGeometry(const Attrs& attrs,
                                            const TensorInfo& image,
                                            const TensorInfo& filter);
// Describes the Conv whose gradient a ConvTranspose is, so `image` is its
// output. `sizes` is null if the node has no such input.
absl::StatusOr<WindowGeometry> ConvTransposeGeometry(const Attrs& attrs,
                                                     const TensorInfo& image,
                                                     const TensorInfo& filter,
                                                     const TensorInfo* sizes);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONV_WINDOW_H_
