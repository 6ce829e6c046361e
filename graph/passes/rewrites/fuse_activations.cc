// Finds the float32 activations that exporters spell out in arithmetic.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "graph/ops/math/elementwise.h"
#include "graph/passes/rewrites/polynomial.h"

namespace sluice {
namespace {

// How many nodes deep a gate's wrapping and its argument may be.
constexpr int kGateDepth = 3;
constexpr int kArgumentDepth = 6;

// min(max(argument, 0), top), or HardSigmoid's alpha * argument + beta in it.
struct Ramp {
  Output argument;
  double top = 1;
  double alpha = 1;
  double beta = 0;
};

// The other input of an `op` that has a scalar among its two, and that scalar.
std::optional<Scaled> WithScalar(const Rewriter& r, Output output,
                                 const Op& op) {
  const Node* node = r.Match(output, op);
  for (int i = 0; i < 2 && node; ++i) {
    if (const auto value = ScalarOperand(r, *node, i))
      return Scaled{*value, node->inputs[1 - i]};
  }
  return std::nullopt;
}

std::optional<Ramp> MatchRamp(const Rewriter& r, Output output) {
  if (const Node* node = r.Match(output, ops::kRelu6))
    return Ramp{node->inputs[0], 6};
  if (const Node* node = r.Match(output, ops::kHardSigmoid)) {
    const auto& line = node->attrs.As<ops::HardSigmoidAttrs>();
    return Ramp{node->inputs[0], 1, line.alpha, line.beta};
  }
  if (const Node* node = r.Match(output, ops::kClip)) {
    const auto bound = [&](int i) {
      const Tensor* value = r.value(node->inputs[i]);
      return value && value->rank() == 0 ? value->values<float>()
                                         : absl::Span<const float>();
    };
    if (bound(1).empty() || bound(2).empty() || bound(1)[0] != 0)
      return std::nullopt;
    return Ramp{node->inputs[0], bound(2)[0]};
  }
  if (const auto top = WithScalar(r, output, ops::kMinimum)) {
    if (const Node* relu = r.Match(top->base, ops::kRelu))
      return Ramp{relu->inputs[0], top->factor};
    const auto bottom = WithScalar(r, top->base, ops::kMaximum);
    if (bottom && bottom->factor == 0) return Ramp{bottom->base, top->factor};
  } else if (const auto bottom = WithScalar(r, output, ops::kMaximum)) {
    const auto inner = WithScalar(r, bottom->base, ops::kMinimum);
    if (inner && bottom->factor == 0) return Ramp{inner->base, inner->factor};
  }
  return std::nullopt;
}

// The activation that x * gate is, if any. The gate is a polynomial in the
// output of one function, which in turn takes a polynomial in x.
const Op* ActivationOf(const Rewriter& r, Output x, const Polynomial& gate) {
  const auto takes = [&](Output argument,
                         const Polynomial::Coefficients& expected) {
    const std::optional<Polynomial> found =
        Expand(r, argument, kArgumentDepth, x);
    return found && found->Is(expected);
  };
  if (const std::optional<Ramp> ramp = MatchRamp(r, gate.variable)) {
    const bool fits =
        ramp->top > 0 && gate.Is({0, 1 / ramp->top}) &&
        takes(ramp->argument, {(ramp->top / 2 - ramp->beta) / ramp->alpha,
                               ramp->top / 6 / ramp->alpha});
    return fits ? &ops::kHardSwish : nullptr;
  }
  constexpr double kRootHalf = std::numbers::sqrt2 / 2;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr struct {
    const Op* activation;
    const Op* function;
    Polynomial::Coefficients gate;
    Polynomial::Coefficients argument;
  } kForms[] = {
      {&ops::kSwish, &ops::kSigmoid, {0, 1}, {0, 1}},
      {&ops::kGelu, &ops::kErf, {0.5, 0.5}, {0, kRootHalf}},
      {&ops::kGelu, &ops::kErfc, {0, 0.5}, {0, -kRootHalf}},
      {&ops::kGeluTanh,
       &ops::kTanh,
       {0.5, 0.5},
       {0, kSlope, 0, 0.044715 * kSlope}},
  };
  for (const auto& form : kForms) {
    const Node* function = r.Match(gate.variable, *form.function);
    if (function && gate.Is(form.gate) &&
        takes(function->inputs[0], form.argument)) {
      return form.activation;
    }
  }
  return nullptr;
}

// Swish, hard swish and GELU: x times a gate, with scalar factors anywhere.
bool FuseGatedActivation(Rewriter& r, NodeId id) {
  Scaled product{1, {id, 0}};
  for (int depth = 0; depth < kGateDepth; ++depth) {
    product = Unscale(r, product).value_or(product);
  }
  const Node* mul = r.Match(product.base, ops::kMul);
  for (int side = 0; side < 2 && mul; ++side) {
    const std::optional<Polynomial> gate =
        Expand(r, mul->inputs[side], kGateDepth);
    if (!gate || r.CountUses(gate->variable.node) != 1) continue;
    std::optional<Scaled> x = Scaled{product.factor, mul->inputs[1 - side]};
    for (int depth = 0; depth < kGateDepth && x; ++depth, x = Unscale(r, *x)) {
      Polynomial whole_gate = *gate;
      for (double& coefficient : whole_gate.coefficients)
        coefficient *= x->factor;
      if (const Op* op = ActivationOf(r, x->base, whole_gate)) {
        ReplaceArithmetic(r, id, r.Add(*op, {x->base}, id));
        return true;
      }
    }
  }
  return false;
}

// relu6(x + 3) / 6 and the like.
void FuseHardSigmoid(Rewriter& r, NodeId id) {
  const std::optional<Scaled> scaled = Unscale(r, {1, {id, 0}});
  if (!scaled || scaled->factor < 0 || r.CountUses(scaled->base.node) != 1)
    return;
  const std::optional<Ramp> ramp = MatchRamp(r, scaled->base);
  if (!ramp || !NearlyEqual(scaled->factor * ramp->top, 1)) return;
  const std::optional<Polynomial> line = Expand(r, ramp->argument, 1);
  if (!line) return;
  const auto [offset, slope, square, cube] = line->coefficients;
  if (square != 0 || cube != 0) return;
  const Operation fused = ops::kHardSigmoid(
      {.alpha = slope * ramp->alpha / ramp->top,
       .beta = (offset * ramp->alpha + ramp->beta) / ramp->top});
  ReplaceArithmetic(r, id, r.Add(fused, {line->variable}, id));
}

// Select(x > 0, x, slope * x).
void FuseSelectedSlope(Rewriter& r, NodeId id) {
  const Edges& inputs = r.node(id).inputs;
  const Output x = inputs[1];
  const Node* test = r.Match(inputs[0], ops::kGreater);
  const Output slope = OtherFactor(r, inputs[2], x);
  if (test && test->inputs[0] == x && ScalarOperand(r, *test, 1) == 0 &&
      slope.valid()) {
    r.Replace({id, 0}, r.Add(ops::kPRelu, {x, slope}, id));
  }
}

// Maximum(x, alpha * x), as TensorFlow 1 wrote leaky_relu.
void FuseLargerSlope(Rewriter& r, NodeId id) {
  const Edges& inputs = r.node(id).inputs;
  for (int i = 0; i < 2; ++i) {
    const std::optional<Scaled> leak = WithScalar(r, inputs[i], ops::kMul);
    if (leak && leak->base == inputs[1 - i] && leak->factor > 0 &&
        leak->factor < 1) {
      r.Replace({id, 0}, r.Add(ops::kLeakyRelu({.alpha = leak->factor}),
                               {leak->base}, id));
      return;
    }
  }
}

// relu(x) + c * relu(-x), as Keras writes PReLU, for a finite constant c.
void FuseSummedSlope(Rewriter& r, NodeId id) {
  const Node* above = r.MatchPrivate(r.node(id).inputs[0], ops::kRelu);
  const Node* mul = above ? r.Match(r.node(id).inputs[1], ops::kMul) : nullptr;
  for (int i = 0; i < 2 && mul; ++i) {
    const Node* below = r.Match(mul->inputs[i], ops::kRelu);
    const Node* neg = below ? r.Match(below->inputs[0], ops::kNeg) : nullptr;
    const Output c = mul->inputs[1 - i];
    if (!neg || neg->inputs[0] != above->inputs[0] || !IsFiniteConstant(r, c))
      continue;
    const Output y =
        r.Add(ops::kPRelu, {neg->inputs[0], r.Add(ops::kNeg, {c}, id)}, id);
    // The sum had no negative zeros.
    r.Replace({id, 0},
              r.Add(ops::kAdd, {y, r.Literal(Tensor::Scalar(0.0F))}, id));
    return;
  }
}

}  // namespace

void FuseActivations(Rewriter& r) {
  for (const NodeId id : r.order()) {
    const Node* node = r.Match({id, 0});
    if (node == nullptr || node->outputs[0].dtype != DType::kFloat32) continue;
    if (node->op == &ops::kMul || node->op == &ops::kDiv) {
      if (!FuseGatedActivation(r, id)) FuseHardSigmoid(r, id);
    } else if (node->op == &ops::kSelect) {
      FuseSelectedSlope(r, id);
    } else if (node->op == &ops::kMaximum) {
      FuseLargerSlope(r, id);
    } else if (node->op == &ops::kAdd) {
      FuseSummedSlope(r, id);
    }
  }
}

}  // namespace sluice
