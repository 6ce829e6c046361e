#ifndef GRAPH_OPS_IMAGE_RESIZE_H_
#define GRAPH_OPS_IMAGE_RESIZE_H_

#include <cstdint>

#include "graph/ops/dims.h"
#include "graph/ops/image/image.h"

namespace sluice::ops {

// What a Resize does to one axis.
struct ResizedAxis {
  int axis;
  int64_t in;  // these two are kUnknownDim unless they are numbers
  int64_t out;
  float scale;
};

// The axes of a Resize, in the order of its target.
absl::StatusOr<absl::InlinedVector<ResizedAxis, 4>> ResizedAxes(
    const ResizeAttrs& attrs, DimSpan dims, const Tensor* target);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_IMAGE_RESIZE_H_
