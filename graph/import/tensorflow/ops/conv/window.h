#ifndef GRAPH_IMPORT_TENSORFLOW_OPS_CONV_WINDOW_H_
#define GRAPH_IMPORT_TENSORFLOW_OPS_CONV_WINDOW_H_

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/conv/window.h"

namespace sluice::tensorflow {

// Takes a node's images and attributes to channels last, and back.
class Layout {
 public:
  Layout(NodeContext& n, int spatial_rank);

  Value In(Value image) const;
  Value Out(Value image) const;
  // The same for a vector that holds an image's shape.
  Value ShapeIn(Value shape) const;

  // The spatial ones of `values`, which has one for each axis; the other two
  // must be 1. With no values, all are.
  absl::StatusOr<Shape> Spatial(absl::Span<const int64_t> values,
                                absl::string_view what) const;

  absl::StatusOr<ops::WindowAttrs> Window(
      absl::Span<const int64_t> strides) const;

 private:
  int rank() const { return static_cast<int>(axes_.size()); }

  NodeContext& n_;
  bool channels_first_;
  Shape axes_;  // where each channels-last axis is in the node's own layout
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OPS_CONV_WINDOW_H_
