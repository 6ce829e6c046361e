#include "graph/import/tensorflow/lower_custom.h"

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "graph/ops/custom.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerCustom(NodeContext& c, const CustomOp& op) {
  CustomOp::Attributes attributes;
  for (const AttrDef& attr : c.node().attrs) {
    if (absl::StartsWith(attr.name, "_")) continue;
    if (!attr.ints.empty()) {
      attributes[attr.name] = Tensor::Vector<int64_t>(attr.ints);
    } else if (!attr.floats.empty()) {
      attributes[attr.name] = Tensor::Vector<float>(attr.floats);
    } else if (!attr.strings.empty()) {
      attributes[attr.name] = Tensor::Vector<std::string>(attr.strings);
    } else if (!attr.tensors.empty()) {
      ASSIGN_OR_RETURN(attributes[attr.name], c.TensorAttr(attr.name));
    }
  }
  return c.Emit(ops::kCustom, c.inputs(),
                ops::CustomAttrs(op, std::move(attributes)));
}

}  // namespace

LoweringTable CustomLowerings(absl::Span<const CustomOp> custom_ops) {
  LoweringTable table;
  for (const CustomOp& op : custom_ops) {
    std::string names;
    for (const CustomOp::Output& output : op.outputs) {
      absl::StrAppend(&names, output.name, " ");
    }
    table.Add(
        op.name, [op](NodeContext& c) { return LowerCustom(c, op); },
        op.outputs.size() > 1 ? names : "");
  }
  return table;
}

}  // namespace sluice::tensorflow
