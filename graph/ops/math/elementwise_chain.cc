#include "graph/ops/math/elementwise_chain.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::ops {
namespace {

constexpr const Op* kStepOps[] = {
    &kAdd,        &kSub,         &kMul,      &kDiv,
    &kPow,        &kMaximum,     &kMinimum,  &kSquaredDifference,
    &kPRelu,      &kNeg,         &kAbs,      &kSquare,
    &kReciprocal, &kSqrt,        &kRsqrt,    &kFloor,
    &kCeil,       &kRound,       &kExp,      &kLog,
    &kLog1p,      &kSin,         &kCos,      &kTanh,
    &kErf,        &kErfc,        &kRelu,     &kRelu6,
    &kSigmoid,    &kSoftplus,    &kSoftsign, &kSwish,
    &kHardSwish,  &kGelu,        &kGeluTanh, &kLeakyRelu,
    &kElu,        &kHardSigmoid, &kClip};

absl::Status CheckSteps(absl::Span<const ChainStep> steps, int num_inputs) {
  if (steps.empty() || steps.size() > kMaxChainSteps) {
    return Invalid("the chain is incomplete");
  }
  for (int i = 0; i < steps.size(); ++i) {
    const auto [low, high] = std::ranges::minmax(steps[i].operands);
    if (!steps[i].op || !CanBeChainStep(*steps[i].op) || low < 0 ||
        high >= num_inputs + i) {
      return Invalid("step ", i, " of the chain is wrong");
    }
  }
  return absl::OkStatus();
}

absl::Status ChainRule(ShapeContext& c) {
  RETURN_IF_ERROR(
      CheckSteps(c.attrs<ElementwiseChainAttrs>().steps, c.num_inputs()));
  c.output() = TensorInfo::Of(DType::kFloat32, {});
  for (int i = 0; i < c.num_inputs(); ++i) {
    RETURN_IF_ERROR(ExpectDType(c.input(i), DType::kFloat32, "an input"));
    ASSIGN_OR_RETURN(c.output(), Broadcast(c.output(), c.input(i)));
  }
  return absl::OkStatus();
}

}  // namespace

const OpWith<ElementwiseChainAttrs> kElementwiseChain =
    With<ElementwiseChainAttrs>({.name = "ElementwiseChain",
                                 .max_inputs = kMaxChainInputs,
                                 .rule = ChainRule,
                                 .traits = Op::kElementwise | Op::kTotal});

bool CanBeChainStep(const Op& op) {
  return std::ranges::count(kStepOps, &op) > 0;
}

std::array<double, 2> ActivationParameters(const Op& op, const Attrs& attrs) {
  if (&op == &kLeakyRelu) return {attrs.As<LeakyReluAttrs>().alpha, 0};
  if (&op == &kElu)
    return {attrs.As<EluAttrs>().alpha, attrs.As<EluAttrs>().scale};
  if (&op != &kHardSigmoid) return {};
  return {attrs.As<HardSigmoidAttrs>().alpha,
          attrs.As<HardSigmoidAttrs>().beta};
}

}  // namespace sluice::ops
