#include "graph/ops/linalg/epilogue.h"

#include "graph/base/status.h"
#include "graph/ops/linalg/matmul.h"

namespace sluice::ops {

EpilogueAttrs EpilogueAttrs::From(const Op& op, const Attrs& attrs) {
  return {.scale = attrs.Bool("has_scale"),
          .bias = attrs.Bool("has_bias"),
          .residual = attrs.Bool("has_residual"),
          .activation = {attrs.Enum("activation", Activation::kNone),
                         static_cast<float>(attrs.Float("alpha")),
                         static_cast<float>(attrs.Float("beta"))},
          .first_input = &op == &kIntegerMatMul ? 4 : 2};
}

void EpilogueAttrs::WriteTo(Attrs& attrs) const {
  if (scale) attrs.Set({"has_scale", true});
  if (bias) attrs.Set({"has_bias", true});
  if (residual) attrs.Set({"has_residual", true});
  if (activation.kind != Activation::kNone) {
    attrs.Set({"activation", activation.kind});
    attrs.Set({"alpha", double{activation.alpha}});
    attrs.Set({"beta", double{activation.beta}});
  }
}

absl::Status CheckEpilogue(const Op& op, ShapeContext& context) {
  const EpilogueAttrs epilogue = EpilogueAttrs::From(op, context.attrs());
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
