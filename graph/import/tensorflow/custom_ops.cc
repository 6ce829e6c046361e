#include "graph/import/tensorflow/custom_ops.h"

#include <string>
#include <utility>

#include "graph/ops/control/custom.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerCustom(NodeContext& c, const CustomOp& op) {
  CustomOp::Attributes attributes;
  for (const AttrDef& written : c.node().attrs) {
    const std::string& name = written.name;
    const AttrDef& attr = c.Raw(name);
    if (!attr.ints.empty()) {
      attributes[name] = Tensor::Vector<int64_t>(attr.ints);
    } else if (!attr.floats.empty()) {
      attributes[name] = Tensor::Vector<float>(attr.floats);
    } else if (!attr.strings.empty()) {
      attributes[name] = Tensor::Vector<std::string>(attr.strings);
    } else if (!attr.tensors.empty()) {
      ASSIGN_OR_RETURN(attributes[name], c.TensorAttr(name));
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
