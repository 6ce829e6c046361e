// The part of GraphLowering that calls the application's ops.

#include <algorithm>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graph/import/onnx/graph_lowering.h"
#include "graph/ops/control/custom.h"

namespace sluice::onnx {
namespace {

// Sets `tensor` if the attribute is a T or a list of them.
template <typename T>
void ReadValues(const Attribute& attribute, Tensor& tensor) {
  if (const T* one = std::get_if<T>(&attribute.value)) {
    tensor = Tensor::Vector<T>({*one});
  } else if (const auto* list = std::get_if<std::vector<T>>(&attribute.value)) {
    tensor = Tensor::Vector<T>(*list);
  }
}

}  // namespace

const CustomOp* GraphLowering::FindCustomOp(const NodeDef& node) const {
  const auto* found = std::ranges::find(custom_ops_, node.op, &CustomOp::name);
  return found == custom_ops_.end() ? nullptr : found;
}

absl::StatusOr<Outputs> GraphLowering::CallCustomOp(Scope& scope,
                                                    const NodeDef& node,
                                                    const CustomOp& op,
                                                    Outputs inputs) {
  if (node.outputs.size() > op.outputs.size()) {
    return Invalid("it has ", node.outputs.size(),
                   " outputs, but the custom op declares ", op.outputs.size());
  }
  while (!inputs.empty() && !inputs.back().valid()) inputs.pop_back();
  if (!std::ranges::all_of(inputs, &Output::valid)) {
    return Unsupported("an input left out before one that is given");
  }
  CustomOp::Attributes attributes;
  for (const Attribute& written : node.attributes) {
    const Attribute* bound = scope.FindAttribute(node, written.name).attribute;
    if (bound == nullptr) continue;
    Tensor value;
    ReadValues<int64_t>(*bound, value);
    ReadValues<float>(*bound, value);
    ReadValues<std::string>(*bound, value);
    if (const auto* constant = std::get_if<Constant>(&bound->value)) {
      ASSIGN_OR_RETURN(value, constant->Elements());
    }
    if (value.dtype() != DType::kUnknown) attributes[written.name] = value;
  }
  return builder_.AllOutputs(builder_.Add(
      ops::kCustom(ops::CustomAttrs::Of(op, std::move(attributes))), inputs));
}

}  // namespace sluice::onnx
