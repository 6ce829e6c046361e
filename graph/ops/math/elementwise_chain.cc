#include "graph/ops/math/elementwise_chain.h"

#include <algorithm>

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

absl::Status ChainRule(ShapeContext& c) {
  RETURN_IF_ERROR(ChainSteps(c.attrs(), c.num_inputs()).status());
  c.output() = TensorInfo::Of(DType::kFloat32, {});
  for (int i = 0; i < c.num_inputs(); ++i) {
    RETURN_IF_ERROR(ExpectDType(c.input(i), DType::kFloat32, "an input"));
    ASSIGN_OR_RETURN(c.output(), Broadcast(c.output(), c.input(i)));
  }
  return absl::OkStatus();
}

}  // namespace

const Op kElementwiseChain{.name = "ElementwiseChain",
                           .max_inputs = kMaxChainInputs,
                           .rule = ChainRule,
                           .traits = Op::kElementwise | Op::kTotal};

bool CanBeChainStep(const Op& op) {
  return std::ranges::count(kStepOps, &op) > 0;
}

std::array<double, 2> ActivationParameters(const Op& op, const Attrs& attrs) {
  if (&op == &kElu) return {attrs.Float("alpha", 1), attrs.Float("scale", 1)};
  return {attrs.Float("alpha"), attrs.Float("beta")};
}

Attrs ChainAttrs(absl::Span<const ChainStep> steps) {
  Shape code;
  std::vector<double> parameters;
  for (const ChainStep& step : steps) {
    code.insert(code.end(), {std::ranges::find(kStepOps, step.op) - kStepOps,
                             step.operands[0], step.operands[1]});
    parameters.insert(parameters.end(), step.parameters.begin(),
                      step.parameters.end());
  }
  return {{"code", code}, {"parameters", Tensor::Vector<double>(parameters)}};
}

absl::StatusOr<std::vector<ChainStep>> ChainSteps(const Attrs& attrs,
                                                  int num_inputs) {
  const absl::Span<const int64_t> code = attrs.Ints("code");
  const auto parameters = attrs.GetTensor("parameters").values<double>();
  const size_t count = code.size() / 3;
  if (count == 0 || count > kMaxChainSteps || parameters.size() != 2 * count) {
    return Invalid("the chain is incomplete");
  }
  std::vector<ChainStep> steps;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t op = code[3 * i];
    const uint64_t a = code[3 * i + 1];
    const uint64_t b = code[3 * i + 2];
    if (op >= std::size(kStepOps) || std::max(a, b) >= num_inputs + i) {
      return Invalid("step ", i, " of the chain is wrong");
    }
    steps.push_back({kStepOps[op],
                     {static_cast<int>(a), static_cast<int>(b)},
                     {parameters[2 * i], parameters[2 * i + 1]}});
  }
  return steps;
}

}  // namespace sluice::ops
