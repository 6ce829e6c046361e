// Constants and identities.

#include "graph/core_ops.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/translator.h"

namespace sluice::tensorflow {
namespace {

// A few bytes of a file can ask for gigabytes, perhaps in a branch that is
// never taken. Above this size that is left to a Fill.
constexpr int64_t kMaxSplatElements = int64_t{1} << 18;

absl::Status LowerConst(NodeContext& n) {
  const AttrDef& attr = n.Raw("value");
  Tensor element;
  Shape shape;
  if (!attr.tensors.empty() && attr.tensors[0]->IsSplat(element, shape) &&
      NumElements(shape) > kMaxSplatElements) {
    return n.Yield(Fill(n.IntsLiteral(shape), n.Literal(element)));
  }
  if (attr.tensors.empty()) return n.TensorAttr("value").status();
  ASSIGN_OR_RETURN(const TensorInfo value, attr.tensors[0]->Stored());
  // In a function, a constant belongs wherever the function is inlined.
  const bool literal = n.translator().in_function() && n.controls().empty();
  const auto& op = literal ? ops::kLiteral : ops::kConst;
  return n.Yield(n.Add(op(ops::ConstAttrs::Of(value)), {}));
}

absl::Status LowerIdentity(NodeContext& n) {
  if (n.translator().IsFree(n.input(0))) return n.Yield(n.input(0));
  return n.Yield(Unary(ops::kIdentity, n.input(0)));
}

// Sluice prints nothing, so Print only passes its first input on.
absl::Status LowerPrint(NodeContext& n) {
  n.IgnoreAllAttributes();
  n.IgnoreInputs(0, n.num_inputs());
  return n.op() == "Print" ? LowerIdentity(n) : absl::OkStatus();
}

}  // namespace

void AddCoreLowerings(LoweringTable& table) {
  table.Add("Const", LowerConst);
  table.Add("HostConst", LowerConst);
  for (const char* op :
       {"Identity", "RefIdentity", "StopGradient", "Snapshot", "GuaranteeConst",
        "DebugGradientIdentity", "DeepCopy"}) {
    table.Add(op, LowerIdentity);
  }
  // The shape is for feeds, and the other two only word an error.
  table.Add("PlaceholderWithDefault", Ignoring("shape", LowerIdentity));
  table.Add("PreventGradient", Ignoring("message", LowerIdentity));
  table.Add("Print", LowerPrint);
  table.Add("PrintV2", LowerPrint);
}

}  // namespace sluice::tensorflow
