#include "graph/ops/dims.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "graph/base/limits.h"

namespace sluice::ops {

absl::StatusOr<Dim> DimQuotient(const Dim& a, const Dim& b, const char* what) {
  const Dim quotient = FloorQuotient(a, b);
  if (Exceeds(1, b) || Differ(quotient * b, a)) {
    return Invalid(what, " is ", a.ToString(), ", which is no multiple of ",
                   b.ToString());
  }
  return quotient;
}

Dim UnlessItWraps(const Dim& value, DType dtype) {
  // Short of where arithmetic on Dims saturates.
  const int64_t most = dtype == DType::kInt32 ? INT32_MAX : INT64_MAX / 2;
  const bool fits = IsLess(value, most + 1, /*likely=*/true).value_or(false) &&
                    IsLess(-most - 2, value, /*likely=*/true).value_or(false);
  return fits ? value : Dim();
}

Shape JoinShapes(std::initializer_list<DimSpan> parts) {
  Shape shape;
  for (const DimSpan part : parts) {
    shape.insert(shape.end(), part.begin(), part.end());
  }
  return shape;
}

Dims JoinDims(std::initializer_list<DimsView> parts) {
  Dims dims;
  for (const DimsView part : parts) {
    dims.insert(dims.end(), part.begin(), part.end());
  }
  return dims;
}

absl::StatusOr<Dims> MergeShapes(DimsView a, DimsView b, const char* what) {
  const auto agree = [](const Dim& x, const Dim& y) { return !Differ(x, y); };
  if (!std::ranges::equal(a, b, agree)) {
    return Invalid(what, " must agree, but are ", DimsString(a), " and ",
                   DimsString(b));
  }
  Dims merged(a.size());
  std::ranges::transform(a, b, merged.begin(), Simpler);
  return merged;
}

absl::StatusOr<int> ListLength(const TensorInfo& list, const char* what) {
  RETURN_IF_ERROR(ExpectInteger(list, what));
  if (list.rank() > 1) {
    return Invalid(what, " must be a vector, but is ", list.ToString());
  }
  // Twice the rank leaves room for the new axes of a strided slice.
  if (list.size() > 2 * kMaxRank) {
    return Invalid(what, " has ", list.size(),
                   " elements, beyond the limit of ", kMaxRank, " dimensions");
  }
  return static_cast<int>(list.size());
}

absl::StatusOr<TensorInfo> ShapedBy(const TensorInfo& sizes, DType dtype) {
  ASSIGN_OR_RETURN(const int rank, ListLength(sizes, "the shape"));
  std::optional<Dims> dims = sizes.Integers();
  if (!dims) return TensorInfo::Ranked(dtype, rank);
  for (const Dim& dim : *dims) {
    if (Exceeds(0, dim)) {
      return Invalid("dimension ", dim.ToString(), " must not be negative");
    }
  }
  return TensorInfo::Of(dtype, *std::move(dims));
}

absl::StatusOr<Dim> SizeIn(const TensorInfo& size, const char* what) {
  RETURN_IF_ERROR(ExpectInteger(size, what));
  RETURN_IF_ERROR(ExpectOneElement(size, what));
  const Dim value = size.Integers().value_or(Dims(1)).front();
  if (Exceeds(0, value)) {
    return Invalid(what, " must not be negative, but is ", value.ToString());
  }
  return value;
}

absl::Status ExpectOneElement(const TensorInfo& info, const char* what) {
  if (!Differ(info.count(), 1)) return absl::OkStatus();
  return Invalid(what, " must have one element, but is ", info.ToString());
}

absl::Status ExpectMinRank(const TensorInfo& info, int rank, const char* what) {
  if (!info.ranked || info.rank() >= rank) return absl::OkStatus();
  return Invalid(what, " must have at least rank ", rank, ", but is ",
                 info.ToString());
}

absl::StatusOr<Shape> DistinctAxes(DimSpan axes, int rank) {
  Shape distinct;
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
    if (std::ranges::count(distinct, axis) > 0) {
      return Invalid("axis ", given, " is named twice");
    }
    distinct.push_back(axis);
  }
  return distinct;
}

absl::StatusOr<Shape> DistinctAxes(const Tensor& axes, int rank) {
  ASSIGN_OR_RETURN(const Shape given, IntsOf(axes));
  return DistinctAxes(given, rank);
}

Shape AllAxes(int rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Shape InversePermutation(DimSpan perm) {
  Shape inverse(perm.size());
  for (int i = 0; i < perm.size(); ++i) inverse[perm[i]] = i;
  return inverse;
}

absl::Status ExpectIndexDType(DType dtype) {
  if (dtype == DType::kInt32 || dtype == DType::kInt64) return absl::OkStatus();
  return Invalid("the result must be int32 or int64, not ", NameOf(dtype));
}

}  // namespace sluice::ops
