#include "graph/import/tensorflow/custom_ops.h"

#include <string>
#include <utility>

#include "graph/ops/control/custom.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerCustom(NodeContext& n, const CustomOp& op) {
  CustomOp::Attributes attributes;
  for (const AttrDef& written : n.node().attrs) {
    const std::string& name = written.name;
    const AttrDef& attr = n.Raw(name);
    if (!attr.ints.empty()) {
      attributes[name] = Tensor::Vector<int64_t>(attr.ints);
    } else if (!attr.floats.empty()) {
      attributes[name] = Tensor::Vector<float>(attr.floats);
    } else if (!attr.strings.empty()) {
      attributes[name] = Tensor::Vector<std::string>(attr.strings);
    } else if (!attr.tensors.empty()) {
      ASSIGN_OR_RETURN(attributes[name], n.TensorAttr(name));
    }
  }
  return n.YieldAll(
      n.Add(ops::kCustom(ops::CustomAttrs::Of(op, std::move(attributes))),
            n.inputs()));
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
        op.name, [op](NodeContext& n) { return LowerCustom(n, op); },
        op.outputs.size() > 1 ? names : "");
  }
  return table;
}

}  // namespace sluice::tensorflow
