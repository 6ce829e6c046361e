// Lists of dimensions, and readers for the small integer inputs that hold
// shapes and axes. For shape rules and their kernels.

#ifndef GRAPH_OPS_DIMS_H_
#define GRAPH_OPS_DIMS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "graph/base/status.h"
#include "graph/op.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {

using DimSpan = absl::Span<const int64_t>;

// An error unless `b` divides `a`.
absl::StatusOr<Dim> DimQuotient(const Dim& a, const Dim& b, const char* what);
// A size as an element of that integer dtype; unknown if it may not fit.
Dim UnlessItWraps(const Dim& value, DType dtype);

// The dimensions before `axis`, and those from `axis` on.
inline DimSpan DimsBefore(DimSpan dims, int axis) { return dims.first(axis); }
inline DimSpan DimsFrom(DimSpan dims, int axis) { return dims.subspan(axis); }
inline DimsView DimsBefore(DimsView dims, int axis) { return dims.first(axis); }
inline DimsView DimsFrom(DimsView dims, int axis) { return dims.subspan(axis); }
// The parts, one after another.
Shape JoinShapes(std::initializer_list<DimSpan> parts);
Dims JoinDims(std::initializer_list<DimsView> parts);
// Two descriptions of the same dimensions as one.
absl::StatusOr<Dims> MergeShapes(DimsView a, DimsView b, const char* what);

// Checks a short list of integers, and gives its length or -1 if unknown.
absl::StatusOr<int> ListLength(const TensorInfo& list, const char* what);
// The tensor that a list of sizes describes, as far as it is known.
absl::StatusOr<TensorInfo> ShapedBy(const TensorInfo& sizes, DType dtype);
// One size.
absl::StatusOr<Dim> SizeIn(const TensorInfo& size, const char* what);
// Passes if `info` may have exactly one element.
absl::Status ExpectOneElement(const TensorInfo& info, const char* what);
// Passes if `info` may have at least that rank.
absl::Status ExpectMinRank(const TensorInfo& info, int rank, const char* what);

// A list of distinct axes, each brought into [0, rank).
absl::StatusOr<Shape> DistinctAxes(DimSpan axes, int rank);
absl::StatusOr<Shape> DistinctAxes(const Tensor& axes, int rank);
// 0, 1, ..., rank - 1.
Shape AllAxes(int rank);
Shape InversePermutation(DimSpan perm);
// An axis that a rule has passed, in [0, rank).
inline int AxisFromFront(int64_t axis, int rank) {
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// Passes for int32 and int64.
absl::Status ExpectIndexDType(DType dtype);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_DIMS_H_
