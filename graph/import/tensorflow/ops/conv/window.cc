#include "graph/import/tensorflow/ops/conv/window.h"

#include <algorithm>
#include <numeric>

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/ops/math/channels.h"

namespace sluice::tensorflow {

Layout::Layout(NodeContext& n, int spatial_rank)
    : n_(n), channels_first_(IsChannelsFirst(n)), axes_(spatial_rank + 2) {
  std::iota(axes_.begin(), axes_.end(), 0);
  if (channels_first_) {
    std::rotate(axes_.begin() + 1, axes_.begin() + 2, axes_.end());
  }
}

Value Layout::In(Value image) const {
  return channels_first_ ? ToChannelsLast(image, rank()) : image;
}

Value Layout::Out(Value image) const {
  return channels_first_ ? ToChannelsFirst(image, rank()) : image;
}

Value Layout::ShapeIn(Value shape) const {
  if (!channels_first_ || shape.info().dim(0) == 2) return shape;
  return Gather(shape, n_.IntsLiteral(axes_));
}

absl::StatusOr<Shape> Layout::Spatial(absl::Span<const int64_t> values,
                                      absl::string_view what) const {
  if (values.empty()) return Shape(rank() - 2, 1);
  if (values.size() != rank()) {
    return Invalid(what, " must have ", rank(), " elements");
  }
  if (values[0] != 1 || values[axes_.back()] != 1) {
    return Unsupported(what, " over the batch or the channels");
  }
  Shape spatial;
  for (int i = 1; i + 1 < rank(); ++i) spatial.push_back(values[axes_[i]]);
  return spatial;
}

absl::StatusOr<ops::WindowAttrs> Layout::Window(
    absl::Span<const int64_t> strides) const {
  ops::WindowAttrs window;
  ASSIGN_OR_RETURN(window.strides, Spatial(strides, "strides"));
  ASSIGN_OR_RETURN(window.dilations,
                   Spatial(n_.IntsOrNone("dilations"), "dilations"));
  const std::string padding = n_.String("padding");
  const absl::Span<const int64_t> pairs = n_.IntsOrNone("explicit_paddings");
  if (padding != "EXPLICIT" && !pairs.empty()) {
    return Invalid("explicit_paddings do not go with padding '", padding, "'");
  }
  if (padding == "SAME") {
    window.padding = ops::Padding::kSameUpper;
  } else if (padding == "EXPLICIT") {
    if (pairs.size() != 2 * axes_.size()) {
      return Invalid("explicit_paddings must have two elements for each axis");
    }
    for (const int side : {0, 1}) {
      if (pairs[side] != 0 || pairs[2 * axes_.back() + side] != 0) {
        return Invalid("the batch and the channels cannot be padded");
      }
      for (int i = 1; i + 1 < rank(); ++i) {
        window.pads.push_back(pairs[2 * axes_[i] + side]);
      }
    }
  } else if (padding != "VALID") {
    return Invalid("there is no padding '", padding, "'");
  }
  return window;
}

}  // namespace sluice::tensorflow
