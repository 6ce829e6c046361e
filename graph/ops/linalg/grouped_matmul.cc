#include "graph/ops/linalg/grouped_matmul.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dtype_sets.h"

namespace sluice::ops {
namespace {

absl::Status GroupedMatMulRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const TensorInfo& weights = c.input(1);
  const TensorInfo& choices = c.input(2);
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  RETURN_IF_ERROR(ExpectOneOf(dtype, kFloats));
  RETURN_IF_ERROR(ExpectRank(x, 2, "the input"));
  RETURN_IF_ERROR(ExpectRank(weights, 3, "the weights"));
  RETURN_IF_ERROR(ExpectRank(choices, 2, "the group indices"));
  RETURN_IF_ERROR(ExpectInteger(choices, "the group indices"));
  const bool transposed = c.attrs<GroupedMatMulAttrs>().transpose_weights;
  if (Differ(x.extent(1), weights.extent(transposed ? 2 : 1))) {
    return Invalid("cannot multiply ", x.ToString(), " by ",
                   weights.ToString());
  }
  ASSIGN_OR_RETURN(const Dim rows, MergeDims(x.extent(0), choices.extent(0)));
  c.output() = TensorInfo::Of(
      dtype, {rows, choices.extent(1), weights.extent(transposed ? 1 : 2)});
  return absl::OkStatus();
}

}  // namespace

const OpWith<GroupedMatMulAttrs> kGroupedMatMul =
    With<GroupedMatMulAttrs>({.name = "GroupedMatMul",
                              .min_inputs = 3,
                              .rule = GroupedMatMulRule,
                              .traits = Op::kWidensFloat16 | Op::kPacks});

}  // namespace sluice::ops
