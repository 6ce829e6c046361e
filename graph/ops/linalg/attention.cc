#include "graph/ops/linalg/attention.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dims.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::Status AttentionRule(ShapeContext& c) {
  constexpr DType kFloat = DType::kFloat32;
  for (int i = 0; i < c.num_inputs(); ++i) {
    RETURN_IF_ERROR(
        ExpectDType(c.input(i), i < 4 ? kFloat : DType::kBool, "an operand"));
    if (i < 3 && c.input(i).ranked && c.input(i).rank() < 2) {
      return Invalid("an operand must hold matrices");
    }
  }
  const auto& attrs = c.attrs<AttentionAttrs>();
  ASSIGN_OR_RETURN(const auto q, PermutedType(c.input(0), attrs.perm_q));
  ASSIGN_OR_RETURN(auto k, PermutedType(c.input(1), attrs.perm_k));
  ASSIGN_OR_RETURN(auto v, PermutedType(c.input(2), attrs.perm_v));
  for (TensorInfo* shared : {&k, &v}) {
    if (attrs.group == 1 || shared->rank() < 3) continue;
    Dim& heads = shared->dims[shared->rank() - 3];
    heads = heads * attrs.group;
  }
  ASSIGN_OR_RETURN(const TensorInfo scores, ProductType(q, k, kFloat));
  if (c.num_inputs() > 4 && c.input(4).rank() > 0 &&
      !MergeDims(c.input(4).dim(-1), 1).ok()) {
    return Invalid("only whole rows can be blank");
  }
  for (int i = 3; i < c.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(const TensorInfo masked, Broadcast(scores, c.input(i)));
    if (scores.is_static() && masked.is_static() &&
        masked.dims != scores.dims) {
      return Invalid("the mask is larger than the scores, ", scores.ToString());
    }
  }
  ASSIGN_OR_RETURN(const TensorInfo mixed, ProductType(scores, v, kFloat));
  const Shape& perm = attrs.perm_out;
  if (!perm.empty() && perm.back() != perm.size() - 1) {
    return Invalid("perm_out must keep the last axis last");
  }
  ASSIGN_OR_RETURN(c.output(), PermutedType(mixed, perm));
  return absl::OkStatus();
}

template <int kTime>
absl::Status AppendToCacheRule(ShapeContext& c) {
  constexpr int kBatch = kTime == 0 ? 1 : 0;
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  if (dtype != DType::kUnknown && !IsFloat(dtype) && !IsInteger(dtype)) {
    return Invalid("a cache must hold real numbers, not ", NameOf(dtype));
  }
  RETURN_IF_ERROR(ExpectRank(c.input(0), 4, "the past"));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 4, "the steps"));
  RETURN_IF_ERROR(ExpectRank(c.input(2), 1, "the lengths"));
  RETURN_IF_ERROR(ExpectDType(c.input(2), DType::kInt64, "the lengths"));
  TensorInfo cache = TensorInfo::Ranked(dtype, 4);
  for (const int axis : {kBatch, kBatch + 1, 3}) {
    ASSIGN_OR_RETURN(cache.dims[axis], MergeDims(c.input(0).extent(axis),
                                                 c.input(1).extent(axis)));
  }
  ASSIGN_OR_RETURN(cache.dims[kBatch],
                   MergeDims(cache.dims[kBatch], c.input(2).extent(0)));
  ASSIGN_OR_RETURN(cache.dims[kTime], SizeIn(c.input(3), "the number of rows"));
  c.output() = cache;
  return absl::OkStatus();
}

absl::Status RotateRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 3));
  const TensorInfo& x = c.input(0);
  const TensorInfo& cosines = c.input(1);
  RETURN_IF_ERROR(ExpectRank(x, 4, "the input"));
  for (const int i : {1, 2})
    RETURN_IF_ERROR(ExpectRank(c.input(i), 3, "the angles"));
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t size = cosines.dim(axis);
    RETURN_IF_ERROR(MergeDims(size, c.input(2).dim(axis)).status());
    if (axis < 2 && size != 1)
      RETURN_IF_ERROR(MergeDims(size, x.dim(2 * axis)).status());
  }
  if (x.dim(3) >= 0 && cosines.dim(2) > x.dim(3) / 2) {
    return Invalid("cannot turn ", cosines.dim(2), " pairs of ", x.dim(3),
                   " features");
  }
  c.output() = x.ranked ? x.As(dtype) : TensorInfo::Ranked(dtype, 4);
  return absl::OkStatus();
}

}  // namespace

const OpWith<AttentionAttrs> kAttention =
    With<AttentionAttrs>({.name = "Attention",
                          .min_inputs = 3,
                          .max_inputs = 5,
                          .rule = AttentionRule,
                          .traits = Op::kTotal | Op::kWidensFloat16});
const Op kAppendToCache{.name = "AppendToCache",
                        .min_inputs = 4,
                        .rule = AppendToCacheRule<2>,
                        .shape_inputs = InputMask(3)};
const Op kAppendToTimeline{.name = "AppendToTimeline",
                           .min_inputs = 4,
                           .rule = AppendToCacheRule<0>,
                           .traits = Op::kExtends,
                           .shape_inputs = InputMask(3)};
const OpWith<RotateAttrs> kRotate =
    With<RotateAttrs>({.name = "Rotate",
                       .min_inputs = 3,
                       .rule = RotateRule,
                       .traits = Op::kTotal | Op::kWidensFloat16});

}  // namespace sluice::ops
