// Constants, identities and checks.

#include "graph/core_ops.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/translator.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

// A few bytes of a file can ask for gigabytes, perhaps in a branch that is
// never taken. Above this size that is left to a Fill.
constexpr int64_t kMaxSplatElements = int64_t{1} << 18;

absl::Status LowerConst(NodeContext& c) {
  const AttrDef& attr = c.Raw("value");
  Tensor element;
  Shape shape;
  if (!attr.tensors.empty() && attr.tensors[0]->IsSplat(element, shape) &&
      NumElements(shape) > kMaxSplatElements) {
    return c.Emit(ops::kFill,
                  {c.builder().Ints(shape), c.builder().Literal(element)});
  }
  ASSIGN_OR_RETURN(const Tensor value, c.TensorAttr("value"));
  // In a function, a constant belongs wherever the function is inlined.
  const bool literal = c.translator().in_function() && c.controls().empty();
  return c.Emit(literal ? ops::kLiteral : ops::kConst, {}, {{"value", value}});
}

absl::Status LowerIdentity(NodeContext& c) {
  if (c.translator().IsFree(c.input(0))) return c.SetOutput(c.input(0));
  return c.Emit(ops::kIdentity, {c.input(0)});
}

// Sluice prints nothing, so Print only passes its first input on.
absl::Status LowerPrint(NodeContext& c) {
  c.IgnoreAll();
  c.IgnoreInputs(0, c.num_inputs());
  return c.op() == "Print" ? LowerIdentity(c) : absl::OkStatus();
}

absl::Status LowerCheckNumerics(NodeContext& c) {
  c.Add(ops::kAssert, {c.Add(ops::kIsFinite, {c.input(0)})},
        {{"message", c.String("message") + ": the tensor has NaN or Inf"}});
  return c.SetOutput(c.input(0));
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
  table.Add("Assert", Ignoring("summarize", Direct(ops::kAssert)));
  table.Add("Print", LowerPrint);
  table.Add("PrintV2", LowerPrint);
  table.Add("CheckNumerics", LowerCheckNumerics);
  table.Add("CheckNumericsV2", LowerCheckNumerics);
}

}  // namespace sluice::tensorflow
