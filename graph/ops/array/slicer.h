#ifndef GRAPH_OPS_ARRAY_SLICER_H_
#define GRAPH_OPS_ARRAY_SLICER_H_

#include <array>
#include <cstdint>

#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"

namespace sluice::ops {

// The elements that a slicing op selects.
struct Selection {
  struct Axis {
    int64_t start;
    int64_t step;
    int64_t count;  // may be kUnknownDim
  };

  absl::InlinedVector<Axis, 6> axes;  // one for each axis of the input
  Shape shape;                        // of the result
};

// Reads the bounds of a Slice, Block, StridedSlice or StridedUpdate. Its rule
// does so with what is known, and its kernel again if the bounds vary.
class Slicer {
 public:
  // Inputs 1 to 4. Those that are unknown are null; absent ones are empty.
  using Bounds = std::array<const Tensor*, 4>;

  // Only the strided ops have masks.
  Slicer(const Op& op, const StridedSliceAttrs& masks)
      : op_(&op), masks_(masks) {}

  // `length` is that of the lists in `bounds`.
  absl::Status Select(DimSpan dims, int length, const Bounds& bounds,
                      Selection& selection) const;

  // What stands for an absent input.
  static const Tensor* Absent();

 private:
  absl::Status Subscript(DimSpan dims, int length, const Bounds& bounds,
                         Selection& selection) const;

  const Op* op_;
  StridedSliceAttrs masks_;
};

}  // namespace sluice::ops

#endif  // GRAPH_OPS_ARRAY_SLICER_H_
