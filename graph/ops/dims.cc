#include "graph/ops/dims.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "graph/base/limits.h"

namespace sluice::ops {
namespace {

constexpr int64_t kSaturated = std::numeric_limits<int64_t>::max();

}  // namespace

int64_t DimSum(int64_t a, int64_t b) {
  if (a == kUnknownDim || b == kUnknownDim) return kUnknownDim;
  int64_t sum;
  return __builtin_add_overflow(a, b, &sum) ? kSaturated : sum;
}

int64_t DimProduct(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a == kUnknownDim || b == kUnknownDim) return kUnknownDim;
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? kSaturated : product;
}

int64_t DimProduct(DimSpan dims) {
  int64_t product = 1;
  for (const int64_t dim : dims) product = DimProduct(product, dim);
  return product;
}

absl::StatusOr<int64_t> DimQuotient(int64_t a, int64_t b, const char* what) {
  if (a == kUnknownDim || b == kUnknownDim) return kUnknownDim;
  if (b == 0 || a % b != 0) {
    return Invalid(what, " is ", a, ", which is no multiple of ", b);
  }
  return a / b;
}

Shape JoinDims(std::initializer_list<DimSpan> parts) {
  Shape dims;
  for (const DimSpan part : parts) {
    dims.insert(dims.end(), part.begin(), part.end());
  }
  return dims;
}

absl::StatusOr<Shape> MergeShapes(DimSpan a, DimSpan b, const char* what) {
  const auto agree = [](int64_t x, int64_t y) {
    return x == y || x == kUnknownDim || y == kUnknownDim;
  };
  if (!std::ranges::equal(a, b, agree)) {
    return Invalid(what, " must agree, but are ", ShapeString(a), " and ",
                   ShapeString(b));
  }
  Shape merged(a.size());
  for (int i = 0; i < a.size(); ++i) merged[i] = std::max(a[i], b[i]);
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
  if (!sizes.value) return TensorInfo::Ranked(dtype, rank);
  ASSIGN_OR_RETURN(const Shape dims, IntsOf(*sizes.value));
  for (const int64_t dim : dims) {
    if (dim < 0) return Invalid("dimension ", dim, " must not be negative");
  }
  return TensorInfo::Of(dtype, dims);
}

absl::StatusOr<int64_t> SizeIn(const TensorInfo& size, const char* what) {
  RETURN_IF_ERROR(ExpectInteger(size, what));
  RETURN_IF_ERROR(ExpectOneElement(size, what));
  if (!size.value) return kUnknownDim;
  const int64_t value = IntAt(*size.value, 0);
  if (value < 0) return Invalid(what, " must not be negative, but is ", value);
  return value;
}

absl::Status ExpectOneElement(const TensorInfo& info, const char* what) {
  if (info.size() == 1 || info.size() < 0) return absl::OkStatus();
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

absl::Status ExpectIndexDType(DType dtype) {
  if (dtype == DType::kInt32 || dtype == DType::kInt64) return absl::OkStatus();
  return Invalid("the result must be int32 or int64, not ", NameOf(dtype));
}

}  // namespace sluice::ops
