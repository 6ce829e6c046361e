// Constants, identities and checks.

#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/translator.h"
#include "graph/ops/array.h"
#include "graph/ops/core.h"
#include "graph/ops/math.h"

namespace sluice::tensorflow {
namespace {

// A few bytes of a file can ask for gigabytes, perhaps in a branch that is
// never taken. Above this size that is left to a Fill.
constexpr int64_t kMaxSplatElements = int64_t{1} << 18;

absl::Status LowerConst(NodeContext& c) {
  const AttrDef* attr = c.node().FindAttr("value");
  Tensor element;
  Shape shape;
  if (attr && !attr->tensors.empty() &&
      attr->tensors[0]->IsSplat(element, shape) &&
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

absl::Status LowerCheckNumerics(NodeContext& c) {
  c.Add(ops::kAssert, {c.Add(ops::kIsFinite, {c.input(0)})},
        {{"message", c.String("message") + ": the tensor has NaN or Inf"}});
  return c.SetOutput(c.input(0));
}

}  // namespace

void AddCoreLowerings(LoweringTable& table) {
  table.Add("Const", LowerConst);
  table.Add("HostConst", LowerConst);
  // Sluice prints nothing, so Print only passes its first input on.
  for (const char* op :
       {"Identity", "RefIdentity", "StopGradient", "PreventGradient",
        "Snapshot", "PlaceholderWithDefault", "GuaranteeConst",
        "DebugGradientIdentity", "DeepCopy", "Print"}) {
    table.Add(op, LowerIdentity);
  }
  table.Add("PrintV2", [](NodeContext&) { return absl::OkStatus(); });
  table.Add("Assert", Direct(ops::kAssert));
  table.Add("CheckNumerics", LowerCheckNumerics);
  table.Add("CheckNumericsV2", LowerCheckNumerics);
}

}  // namespace sluice::tensorflow
