// Finds float32 layer and RMS normalisation spelled out in primitives. With
// m = mean(x) and f = rsqrt(mean((x - m)^2) + epsilon), the forms are:
//
//   (x - m) * f, or divided by the root          tf.nn.moments, PyTorch
//   x * (f * scale) + (bias - m * (f * scale))   Keras
//   x * rsqrt(mean(x^2) + epsilon)               RMS
//
// A constant scale and bias that follow are taken in too.

#include <optional>
#include <utility>
#include <vector>

#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"
#include "graph/passes/rewrites/polynomial.h"

namespace sluice {
namespace {

// The mean of `of` over the axes from `axis` on.
struct Mean {
  friend bool operator==(const Mean&, const Mean&) = default;

  Output of;
  int axis;
};

// The factor f above, perhaps times a scale.
struct Factor {
  Mean rows;
  double epsilon;
  bool rms;
  Output scale;
};

std::optional<Mean> MatchMean(const Rewriter& r, Output output) {
  const Node* node = r.Match(output, ops::kReduceMean);
  if (node == nullptr || !node->attrs.As<ops::ReduceAttrs>().keep_dims ||
      node->inputs.size() != 2) {
    return std::nullopt;
  }
  const TensorInfo& x = r.info(node->inputs[0]);
  const Tensor* axes = r.value(node->inputs[1]);
  if (!axes || x.dtype != DType::kFloat32 || !r.info(output).ranked ||
      !x.ranked) {
    return std::nullopt;
  }
  const uint32_t mask =
      ops::ReducedAxes(node->attrs.As<ops::ReduceAttrs>(), axes, x.rank())
          .value_or(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (mask == InputMask(x.rank()) - InputMask(axis))
      return Mean{node->inputs[0], axis};
  }
  return std::nullopt;
}

// x - mean(x), or its square if `op` is SquaredDifference.
std::optional<Mean> MatchCentering(const Rewriter& r, Output output,
                                   const Op& op) {
  const Node* node = r.Match(output, op);
  const std::optional<Mean> mean =
      node ? MatchMean(r, node->inputs[1]) : std::nullopt;
  return mean && mean->of == node->inputs[0] ? mean : std::nullopt;
}

// The base of a Pow with this exponent, or the input of an `op` that means the
// same.
Output BaseOf(const Rewriter& r, Output output, const Op& op, double exponent) {
  if (const Node* node = r.Match(output, op)) return node->inputs[0];
  const Node* power = r.Match(output, ops::kPow);
  if (power && ScalarOperand(r, *power, 1) == exponent) return power->inputs[0];
  return {};
}

// variance + epsilon.
std::optional<Factor> MatchSpread(const Rewriter& r, Output output) {
  const Node* add = output.valid() ? r.Match(output, ops::kAdd) : nullptr;
  for (int i = 0; i < 2 && add; ++i) {
    const std::optional<double> epsilon = ScalarOperand(r, *add, i);
    const std::optional<Mean> variance = MatchMean(r, add->inputs[1 - i]);
    if (!epsilon || !(*epsilon > 0) || !variance) continue;
    if (const auto rows =
            MatchCentering(r, variance->of, ops::kSquaredDifference)) {
      if (rows->axis == variance->axis) return Factor{*rows, *epsilon, false};
    }
    Output base = BaseOf(r, variance->of, ops::kSquare, 2);
    const Node* mul = r.Match(variance->of, ops::kMul);
    if (mul && mul->inputs[0] == mul->inputs[1]) base = mul->inputs[0];
    if (!base.valid()) continue;
    const std::optional<Mean> rows = MatchCentering(r, base, ops::kSub);
    if (rows && rows->axis == variance->axis)
      return Factor{*rows, *epsilon, false};
    return Factor{{base, variance->axis}, *epsilon, true};
  }
  return std::nullopt;
}

std::optional<Factor> MatchRoot(const Rewriter& r, Output output) {
  return MatchSpread(r, BaseOf(r, output, ops::kSqrt, 0.5));
}

std::optional<Factor> MatchBareFactor(const Rewriter& r, Output output) {
  if (const Output root = BaseOf(r, output, ops::kReciprocal, -1);
      root.valid()) {
    return MatchRoot(r, root);
  }
  const Node* div = r.Match(output, ops::kDiv);
  if (div && ScalarOperand(r, *div, 0) == 1)
    return MatchRoot(r, div->inputs[1]);
  return MatchSpread(r, BaseOf(r, output, ops::kRsqrt, -0.5));
}

// Whether `output` is a finite constant that is sure to broadcast to `x`.
bool IsCoefficientFor(const Rewriter& r, Output output, Output x) {
  const TensorInfo& type = r.info(output);
  if (r.info(x).dtype != DType::kFloat32 || !type.ranked ||
      type.rank() > r.info(x).rank())
    return false;
  for (int axis = -type.rank(); axis < 0; ++axis) {
    if (type.dim(axis) != 1 && type.dim(axis) != r.info(x).dim(axis))
      return false;
  }
  return IsFiniteConstant(r, output);
}

std::optional<Factor> MatchFactor(const Rewriter& r, Output output) {
  const Node* mul = r.Match(output, ops::kMul);
  for (int i = 0; i < 2 && mul; ++i) {
    std::optional<Factor> factor = MatchBareFactor(r, mul->inputs[i]);
    if (factor && IsCoefficientFor(r, mul->inputs[1 - i], factor->rows.of)) {
      factor->scale = mul->inputs[1 - i];
      return factor;
    }
  }
  return MatchBareFactor(r, output);
}

Output AddLayerNorm(Rewriter& r, const Factor& factor, NodeId like,
                    Output bias = {}) {
  Edges inputs = {factor.rows.of};
  if (factor.scale.valid()) inputs.push_back(factor.scale);
  if (factor.scale.valid() && bias.valid())
    inputs.push_back(std::exchange(bias, {}));
  const Output y = r.Add(ops::kLayerNorm({.axis = factor.rows.axis,
                                          .epsilon = factor.epsilon,
                                          .rms = factor.rms}),
                         inputs, like);
  return bias.valid() ? r.Add(ops::kAdd, {y, bias}, like) : y;
}

// (x - m) * f, or x * f for RMS.
Output FuseProduct(Rewriter& r, NodeId id) {
  const Node& node = r.node(id);
  const bool divides = node.op == &ops::kDiv;
  for (int i = divides; i < 2; ++i) {
    const std::optional<Factor> factor =
        divides ? MatchRoot(r, node.inputs[i]) : MatchFactor(r, node.inputs[i]);
    const Output other = node.inputs[1 - i];
    if (factor &&
        (factor->rms ? other == factor->rows.of
                     : MatchCentering(r, other, ops::kSub) == factor->rows)) {
      return AddLayerNorm(r, *factor, id);
    }
  }
  return {};
}

// Whether `output` is sign * m * f.
bool IsScaledMean(const Rewriter& r, Output output, int sign, Output f,
                  const Mean& rows) {
  const auto strip_negation = [&] {
    if (const Node* neg = r.Match(output, ops::kNeg)) {
      output = neg->inputs[0];
      sign = -sign;
    }
  };
  strip_negation();
  output = OtherFactor(r, output, f);
  if (!output.valid()) return false;
  strip_negation();
  return sign == 1 && MatchMean(r, output) == rows;
}

// The bias in `shift`, which is bias - m * f: invalid if there is no bias, and
// nothing if the shift is something else.
std::optional<Output> MatchShift(const Rewriter& r, Output shift, Output f,
                                 const Mean& rows) {
  if (IsScaledMean(r, shift, -1, f, rows)) return Output();
  const Node* node = r.Match(shift);
  if (!node || (node->op != &ops::kAdd && node->op != &ops::kSub))
    return std::nullopt;
  const bool subtracts = node->op == &ops::kSub;
  for (int i = subtracts; i < 2; ++i) {
    if (IsScaledMean(r, node->inputs[i], subtracts ? 1 : -1, f, rows) &&
        IsCoefficientFor(r, node->inputs[1 - i], rows.of)) {
      return node->inputs[1 - i];
    }
  }
  return std::nullopt;
}

// x * f + shift.
Output FuseSum(Rewriter& r, NodeId id) {
  const Node& add = r.node(id);
  for (int side = 0; side < 2; ++side) {
    const Node* mul = r.Match(add.inputs[side], ops::kMul);
    for (int i = 0; i < 2 && mul; ++i) {
      const Output f = mul->inputs[i];
      const std::optional<Factor> factor = MatchFactor(r, f);
      if (!factor || factor->rms || mul->inputs[1 - i] != factor->rows.of)
        continue;
      if (const auto bias =
              MatchShift(r, add.inputs[1 - side], f, factor->rows)) {
        return AddLayerNorm(r, *factor, id, *bias);
      }
    }
  }
  return {};
}

// A Mul after a LayerNorm without a scale, or an Add after one with just that.
Output AbsorbCoefficient(Rewriter& r, NodeId id) {
  const Node& node = r.node(id);
  for (int i = 0; i < 2; ++i) {
    const Node* norm = r.MatchPrivate(node.inputs[i], ops::kLayerNorm);
    if (norm && norm->inputs.size() == (node.op == &ops::kMul ? 1 : 2) &&
        IsCoefficientFor(r, node.inputs[1 - i], norm->inputs[0])) {
      Edges inputs = norm->inputs;
      inputs.push_back(node.inputs[1 - i]);
      return r.Add(norm->operation(), inputs, node.inputs[i].node);
    }
  }
  return {};
}

}  // namespace

void FuseLayerNorms(Rewriter& r) {
  for (const NodeId id : r.order()) {
    const Op* op = r.node(id).op;
    if (op != &ops::kAdd && op != &ops::kMul && op != &ops::kDiv) continue;
    if (!r.Match({id, 0})) continue;
    Output fused = op == &ops::kAdd ? FuseSum(r, id) : FuseProduct(r, id);
    if (!fused.valid() && op != &ops::kDiv) fused = AbsorbCoefficient(r, id);
    if (fused.valid()) ReplaceArithmetic(r, id, fused);
  }
}

}  // namespace sluice
