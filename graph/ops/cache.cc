#include "graph/ops/cache.h"

#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::Status AppendToCacheRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  if (dtype != DType::kUnknown && !IsFloat(dtype)) {
    return Invalid("a cache must hold floats, not ", NameOf(dtype));
  }
  RETURN_IF_ERROR(ExpectRank(c.input(0), 4, "the past"));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 4, "the steps"));
  RETURN_IF_ERROR(ExpectRank(c.input(2), 1, "the lengths"));
  RETURN_IF_ERROR(ExpectDType(c.input(2), DType::kInt64, "the lengths"));
  RETURN_IF_ERROR(ExpectInteger(c.input(3), "the number of rows"));
  TensorInfo cache = TensorInfo::Ranked(dtype, 4);
  for (const int axis : {0, 1, 3}) {
    ASSIGN_OR_RETURN(cache.dims[axis],
                     MergeDims(c.input(0).dim(axis), c.input(1).dim(axis)));
  }
  ASSIGN_OR_RETURN(cache.dims[0], MergeDims(cache.dims[0], c.input(2).dim(0)));
  if (const Tensor* rows = c.value(3)) {
    if (rows->size() != 1 || IntAt(*rows, 0) < 0) {
      return Invalid(
          "the number of rows must be one integer, and not negative");
    }
    cache.dims[2] = IntAt(*rows, 0);
  }
  c.output() = cache;
  return absl::OkStatus();
}

}  // namespace

const Op kAppendToCache{.name = "AppendToCache",
                        .min_inputs = 4,
                        .rule = AppendToCacheRule,
                        .shape_inputs = InputMask(3)};

}  // namespace sluice::ops
