#include "graph/ops/math/normalize.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dtype_sets.h"

namespace sluice::ops {
namespace {

absl::Status DescribeAlong(ShapeContext& c, int64_t axis) {
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectOneOf(x.dtype, kFloats));
  if (x.ranked) {
    RETURN_IF_ERROR(NormalizeAxis(axis, x.rank()).status());
  }
  c.output() = x.Type();
  return absl::OkStatus();
}

absl::Status SoftmaxRule(ShapeContext& c) {
  return DescribeAlong(c, c.attrs<SoftmaxAttrs>().axis);
}

absl::Status LayerNormRule(ShapeContext& c) {
  RETURN_IF_ERROR(CommonDType(c, 0, c.num_inputs()).status());
  const TensorInfo& x = c.input(0);
  for (int i = 1; i < c.num_inputs() && x.ranked; ++i) {
    const TensorInfo& factor = c.input(i);
    bool fits = factor.rank() <= x.rank();
    for (int axis = -factor.rank(); axis < 0; ++axis) {
      fits &= factor.dim(axis) == 1 ||
              MergeDims(factor.dim(axis), x.dim(axis)).ok();
    }
    if (!fits) {
      return Invalid("cannot broadcast ", factor.ToString(), " to ",
                     x.ToString());
    }
  }
  return DescribeAlong(c, c.attrs<LayerNormAttrs>().axis);
}

absl::Status LocalResponseNormRule(ShapeContext& c) {
  const auto& attrs = c.attrs<LocalResponseNormAttrs>();
  if (attrs.before < 0 || attrs.after < 0) {
    return Invalid("the window's size must not be negative");
  }
  return DescribeAlong(c, attrs.axis);
}

constexpr uint32_t kCannotFail = Op::kWidensFloat16 | Op::kTotal;

}  // namespace

const OpWith<SoftmaxAttrs> kSoftmax = With<SoftmaxAttrs>(
    {.name = "Softmax", .rule = SoftmaxRule, .traits = kCannotFail});
const OpWith<SoftmaxAttrs> kLogSoftmax = With<SoftmaxAttrs>(
    {.name = "LogSoftmax", .rule = SoftmaxRule, .traits = kCannotFail});
const OpWith<LayerNormAttrs> kLayerNorm =
    With<LayerNormAttrs>({.name = "LayerNorm",
                          .max_inputs = 3,
                          .rule = LayerNormRule,
                          .traits = kCannotFail});
const OpWith<LocalResponseNormAttrs> kLocalResponseNorm =
    With<LocalResponseNormAttrs>({.name = "LocalResponseNorm",
                                  .rule = LocalResponseNormRule,
                                  .traits = kCannotFail});

}  // namespace sluice::ops
