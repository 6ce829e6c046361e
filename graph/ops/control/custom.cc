#include "graph/ops/control/custom.h"

#include <memory>
#include <utility>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::Status CustomRule(ShapeContext& c) {
  const CustomCall* call = c.attrs<CustomAttrs>().call.get();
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

CustomAttrs CustomAttrs::Of(const CustomOp& op,
                            CustomOp::Attributes attributes) {
  return {.call = std::make_shared<const CustomCall>(
              CustomCall{op, std::move(attributes)}),
          .num_outputs = std::ssize(op.outputs)};
}

const OpWith<CustomAttrs> kCustom =
    With<CustomAttrs>({.name = "Custom",
                       .min_inputs = 0,
                       .max_inputs = kVariadic,
                       .num_outputs = kVariadic,
                       .rule = CustomRule,
                       .traits = Op::kStateful});

}  // namespace sluice::ops
