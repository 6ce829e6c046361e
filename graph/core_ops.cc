#include "graph/core_ops.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/weight.h"

namespace sluice::ops {
namespace {

absl::Status NoRule(ShapeContext&) { return absl::OkStatus(); }

absl::Status PlaceholderRule(ShapeContext& c) {
  c.output() = c.attrs<PlaceholderAttrs>().type;
  return absl::OkStatus();
}

absl::Status ConstRule(ShapeContext& c) {
  const auto& [value, unrounded, weight, integers] = c.attrs<ConstAttrs>();
  if (weight) {
    c.output() = WeightInfo(weight);
  } else if (!integers.empty()) {
    c.output() = TensorInfo::OfIntegers(value.dtype(), value.shape(), integers);
  } else if (value.dtype() != DType::kUnknown) {
    c.output() = TensorInfo::Constant(value);
  } else {
    return Invalid("there is no value");
  }
  return absl::OkStatus();
}

absl::Status ForwardRule(ShapeContext& c) {
  c.output() = c.input(0);
  return absl::OkStatus();
}

absl::Status SwitchRule(ShapeContext& c) {
  // A bad predicate is for the run to report; the data keeps its description.
  c.output(0) = c.output(1) = c.input(0);
  return absl::OkStatus();
}

absl::Status MergeRule(ShapeContext& c) {
  TensorInfo merged = {.never = true};
  for (const TensorInfo* input : c.inputs()) merged = Join(merged, *input);
  c.output(0) = merged.Type();
  c.output(0).never = merged.never;
  c.output(1) = TensorInfo::Of(DType::kInt32, {});
  return absl::OkStatus();
}

constexpr Op Source(const char* name, int outputs, ShapeRule rule) {
  return {.name = name,
          .min_inputs = 0,
          .num_outputs = outputs,
          .rule = rule,
          .traits = Op::kTotal};
}

}  // namespace

ConstAttrs ConstAttrs::Of(const TensorInfo& constant) {
  if (constant.weight) return {.weight = constant.weight};
  if (constant.value) return {.value = *constant.value};
  const Dims zeros(constant.integers->size(), 0);
  return {
      .value = *TensorInfo::OfIntegers(constant.dtype, constant.shape(), zeros)
                    .value,
      .integers = *constant.integers};
}

const OpWith<PlaceholderAttrs> kPlaceholder =
    With<PlaceholderAttrs>(Source("Placeholder", 1, PlaceholderRule));
const OpWith<ConstAttrs> kConst =
    With<ConstAttrs>(Source("Const", 1, ConstRule));
const OpWith<ConstAttrs> kLiteral =
    With<ConstAttrs>(Source("Literal", 1, ConstRule));
const Op kNoOp = Source("NoOp", 0, NoRule);
const Op kControlTrigger = Source("ControlTrigger", 0, NoRule);
const Op kIdentity{
    .name = "Identity", .rule = ForwardRule, .traits = Op::kTotal};
const Op kSwitch{
    .name = "Switch", .min_inputs = 2, .num_outputs = 2, .rule = SwitchRule};
const Op kMerge{.name = "Merge",
                .max_inputs = kVariadic,
                .num_outputs = 2,
                .rule = MergeRule,
                .traits = Op::kTotal};
const OpWith<EnterAttrs> kEnter = With<EnterAttrs>(
    {.name = "Enter", .rule = ForwardRule, .traits = Op::kTotal});
const Op kExit{.name = "Exit", .rule = ForwardRule, .traits = Op::kTotal};
const Op kNextIteration{.name = "NextIteration", .rule = ForwardRule};

bool IsControlFlow(const Op& op) {
  return &op == &kSwitch || &op == &kMerge || &op == &kEnter || &op == &kExit ||
         &op == &kNextIteration || &op == &kControlTrigger;
}

bool IsStructural(const Op& op) {
  return IsControlFlow(op) || &op == &kPlaceholder || &op == &kConst ||
         &op == &kLiteral || &op == &kIdentity || &op == &kNoOp;
}

}  // namespace sluice::ops
