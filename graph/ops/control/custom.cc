#include "graph/ops/control/custom.h"

#include <memory>
#include <utility>

#include "graph/base/status.h"

namespace sluice::ops {
namespace {

absl::Status CustomRule(ShapeContext& c) {
  const auto* call = ObjectIn<CustomCall>(c.attrs().GetTensor("call"));
  if (!call || !call->op.run || call->op.outputs.size() != c.num_outputs()) {
    return Invalid("the custom op has no function to run");
  }
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.input(i).dtype == DType::kObject) {
      return Invalid("a custom op cannot take a list, variable or table");
    }
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    const DType dtype = call->op.outputs[i].dtype;
    const bool follows_input = dtype == DType::kUnknown && c.num_inputs() > 0;
    if (!follows_input && !IsPlain(dtype) && dtype != DType::kString) {
      return Invalid("output ", i, " of the custom op needs a dtype");
    }
    c.output(i).dtype = follows_input ? c.input(0).dtype : dtype;
  }
  return absl::OkStatus();
}

}  // namespace

Attrs CustomAttrs(const CustomOp& op, CustomOp::Attributes attributes) {
  auto call = std::make_shared<CustomCall>();
  call->op = op;
  call->attributes = std::move(attributes);
  return {{"call", Tensor::Scalar<ObjectPtr>(call)},
          {"num_outputs", op.outputs.size()}};
}

const Op kCustom{.name = "Custom",
                 .min_inputs = 0,
                 .max_inputs = kVariadic,
                 .num_outputs = kVariadic,
                 .rule = CustomRule,
                 .traits = Op::kStateful};

}  // namespace sluice::ops
