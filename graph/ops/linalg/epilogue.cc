#include "graph/ops/linalg/epilogue.h"

#include "graph/base/status.h"

namespace sluice::ops {

absl::Status CheckEpilogue(const PlacedEpilogue& epilogue,
                           ShapeContext& context) {
  if (context.num_inputs() != epilogue.num_inputs()) {
    return Invalid("there must be ", epilogue.num_inputs(), " inputs");
  }
  if (epilogue.empty()) return absl::OkStatus();
  if (epilogue.activation.kind > Activation::kLast) {
    return Invalid("the activation is unknown");
  }
  if (context.input(1).rank() == 1) {
    return Invalid("a product without columns cannot be fused");
  }
  const TensorInfo& result = context.output();
  RETURN_IF_ERROR(ExpectDType(result, DType::kFloat32, "a fused product"));
  for (int i = epilogue.first_input; i < context.num_inputs(); ++i) {
    const TensorInfo& input = context.input(i);
    RETURN_IF_ERROR(ExpectDType(input, DType::kFloat32, "a fused operand"));
    if (!result.ranked) continue;
    const int rank = i == epilogue.residual_input() ? result.rank() : 1;
    RETURN_IF_ERROR(ExpectRank(input, rank, "a fused operand"));
    for (int axis = -rank; axis < 0; ++axis) {
      RETURN_IF_ERROR(MergeDims(input.dim(axis), result.dim(axis)).status());
    }
  }
  return absl::OkStatus();
}

}  // namespace sluice::ops
