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
    Dim start;
    int64_t step;
    Dim count;
  };

  absl::InlinedVector<Axis, 6> axes;  // one for each axis of the input
  Dims dims;                          // of the result
};

// Reads the bounds of a Slice, Block, StridedSlice or StridedUpdate. Its rule
// does so with what is known, and its kernel again if the bounds vary.
class Slicer {
 public:
  // One of inputs 1 to 4; by default, an absent one.
  class Bound {
   public:
    Bound() = default;
    explicit Bound(const Tensor& value)
        : value_(&value), given_(value.size() > 0) {}
    explicit Bound(const TensorInfo& info)
        : value_(info.value.get()), sizes_(info.integers.get()), given_(true) {}

    bool given() const { return given_; }
    const Tensor* value() const { return value_; }
    Dim operator[](int i) const {
      if (value_) return Dim::Integer(IntAt(*value_, i));
      return sizes_ ? (*sizes_)[i] : Dim();
    }

   private:
    const Tensor* value_ = nullptr;
    const Dims* sizes_ = nullptr;
    bool given_ = false;
  };
  using Bounds = std::array<Bound, 4>;

  // Only the strided ops have masks.
  Slicer(const Op& op, const StridedSliceAttrs& masks)
      : op_(&op), masks_(masks) {}

  // `length` is that of the lists in `bounds`.
  absl::Status Select(DimsView dims, int length, const Bounds& bounds,
                      Selection& selection) const;

 private:
  absl::Status Subscript(DimsView dims, int length, const Bounds& bounds,
                         Selection& selection) const;

  const Op* op_;
  StridedSliceAttrs masks_;
};

}  // namespace sluice::ops

#endif  // GRAPH_OPS_ARRAY_SLICER_H_
