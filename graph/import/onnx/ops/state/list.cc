// Sequences and optionals; see graph/import/onnx/containers.h.

#include "graph/ops/state/list.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/containers.h"
#include "graph/import/onnx/lowering.h"

namespace sluice::onnx {
namespace {

Value EmptyList(NodeContext& n, DType dtype) {
  if (dtype == DType::kObject) n.Note(Unsupported("of a sequence"));
  return Unary(ops::kListReserve({.dtype = dtype}), n.IntLiteral(0));
}

absl::Status LowerSequenceEmpty(NodeContext& n) {
  return n.Yield(EmptyList(n, n.Type("dtype", DType::kFloat32)));
}

absl::Status LowerSequenceConstruct(NodeContext& n) {
  Value list = EmptyList(n, n.input(0).dtype());
  for (const Output x : n.inputs()) list = n.Add(ops::kListInsert, {list, x});
  return n.Yield(list);
}

// For ops whose last input is a position, which may be left out.
template <const auto& kOp, int kPosition>
absl::Status LowerAtPosition(NodeContext& n) {
  Outputs inputs;
  for (int i = 0; i < kPosition; ++i) inputs.push_back(n.input(i));
  if (n.has_input(kPosition)) inputs.push_back(n.input(kPosition));
  return n.Yield(n.Add(kOp({.wrap = true}), inputs));
}

absl::Status LowerSplitToSequence(NodeContext& n) {
  const int64_t axis = n.Int("axis", 0);
  if (!n.Bool("keepdims", true) && !n.has_input(1)) {
    return n.Yield(Unary(ops::kListUnstack({.axis = axis}), n.input(0)));
  }
  const Value sizes = n.has_input(1) ? n.input(1) : n.IntLiteral(1);
  return n.Yield(Binary(ops::kListSplit({.axis = axis}), n.input(0), sizes));
}

absl::Status LowerConcatFromSequence(NodeContext& n) {
  const int64_t axis = n.Int("axis");
  return n.Yield(Unary(n.Bool("new_axis", false)
                           ? ops::kListStack({.axis = axis})
                           : ops::kListConcat({.axis = axis}),
                       n.input(0)));
}

absl::Status LowerOptional(NodeContext& n) {
  n.Ignore({"type"});  // if there is an input to tell it
  if (n.has_input(0)) return n.Yield(OptionalOf(n.builder(), n.input(0)));
  return n.Yield(EmptyOptional(n.builder(), n.TypeInfo("type")));
}

absl::Status LowerOptionalHasElement(NodeContext& n) {
  if (!n.has_input(0)) return n.Yield(n.Scalar(DType::kBool, 0));
  return n.Yield(HasElement(n.builder(), n.input(0)));
}

absl::Status LowerOptionalGetElement(NodeContext& n) {
  return n.Yield(ElementOf(n.builder(), n.input(0)));
}

}  // namespace

void AddListLowerings(OpTable& table) {
  table.Add("ConcatFromSequence", LowerConcatFromSequence);
  table.Add("Optional", LowerOptional);
  table.Add("OptionalGetElement", LowerOptionalGetElement);
  table.Add("OptionalHasElement", LowerOptionalHasElement);
  table.Add("SequenceAt", LowerAtPosition<ops::kListGet, 1>);
  table.Add("SequenceConstruct", LowerSequenceConstruct);
  table.Add("SequenceEmpty", LowerSequenceEmpty);
  table.Add("SequenceErase", LowerAtPosition<ops::kListErase, 1>);
  table.Add("SequenceInsert", LowerAtPosition<ops::kListInsert, 2>);
  table.Add("SequenceLength", LowerAs<ops::kListLength>);
  table.Add("SplitToSequence", LowerSplitToSequence);
}

}  // namespace sluice::onnx
