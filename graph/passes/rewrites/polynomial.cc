#include "graph/passes/rewrites/polynomial.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/ops/math/elementwise.h"

namespace sluice {
namespace {

using Coefficients = Polynomial::Coefficients;

// A scalar operand that is far from both zero and infinity.
std::optional<double> TameOperand(const Rewriter& r, const Node& node,
                                  int input) {
  const std::optional<double> value = ScalarOperand(r, node, input);
  if (value && std::abs(*value) > 1e-2 && std::abs(*value) < 1e2) return value;
  return std::nullopt;
}

std::optional<Coefficients> Sum(Coefficients a, const Coefficients& b,
                                double sign) {
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != 0 && b[i] != 0) return std::nullopt;
    a[i] += sign * b[i];
  }
  return a;
}

std::optional<Coefficients> Product(const Coefficients& a,
                                    const Coefficients& b) {
  Coefficients product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size() || product[i + j] != 0) return std::nullopt;
      product[i + j] = a[i] * b[j];
    }
  }
  return product;
}

std::optional<Coefficients> Power(const Coefficients& base, double exponent) {
  const std::optional<Coefficients> square = Product(base, base);
  if (exponent == 2) return square;
  return exponent == 3 && square ? Product(*square, base) : std::nullopt;
}

class Expansion {
 public:
  Expansion(const Rewriter& r, Output variable) : r_(r), variable_(variable) {}

  Output variable() const { return variable_; }

  std::optional<Coefficients> Of(Output output, int depth) {
    const Node* node =
        output == variable_ || depth == 0 ? nullptr : r_.Match(output);
    if (node == nullptr) return Leaf(output);
    if (const auto scaled = Unscale(r_, {1, output})) {
      const auto base = Of(scaled->base, depth - 1);
      return base ? Product(*base, {scaled->factor}) : std::nullopt;
    }
    const Op* op = node->op;
    if (op == &ops::kSquare || op == &ops::kPow) {
      const auto exponent = op == &ops::kPow ? ScalarOperand(r_, *node, 1) : 2;
      const auto base =
          exponent ? Of(node->inputs[0], depth - 1) : std::nullopt;
      return base ? Power(*base, *exponent) : std::nullopt;
    }
    if (op != &ops::kAdd && op != &ops::kSub && op != &ops::kMul)
      return Leaf(output);
    const auto a = Operand(*node, 0, depth - 1);
    const auto b = a ? Operand(*node, 1, depth - 1) : std::nullopt;
    if (!b) return std::nullopt;
    return op == &ops::kMul ? Product(*a, *b)
                            : Sum(*a, *b, op == &ops::kAdd ? 1 : -1);
  }

 private:
  std::optional<Coefficients> Operand(const Node& node, int input, int depth) {
    if (const auto value = TameOperand(r_, node, input))
      return Coefficients{*value};
    return Of(node.inputs[input], depth);
  }

  std::optional<Coefficients> Leaf(Output output) {
    if (!variable_.valid()) variable_ = output;
    if (output != variable_) return std::nullopt;
    return Coefficients{0, 1};
  }

  const Rewriter& r_;
  Output variable_;
};

}  // namespace

std::optional<double> ScalarOperand(const Rewriter& r, const Node& node,
                                    int input) {
  const Tensor* value = r.value(node.inputs[input]);
  const TensorInfo& other = r.info(node.inputs[1 - input]);
  if (value == nullptr || value->size() != 1 ||
      value->dtype() != DType::kFloat32 || other.dtype != DType::kFloat32 ||
      value->rank() > std::max(other.rank(), 0)) {
    return std::nullopt;
  }
  return *value->data<float>();
}

bool IsFiniteConstant(const Rewriter& r, Output output) {
  const std::optional<Tensor> value = r.Elements(output);
  return value && value->dtype() == DType::kFloat32 &&
         std::ranges::all_of(value->values<float>(),
                             [](float x) { return std::isfinite(x); });
}

Output OtherFactor(const Rewriter& r, Output product, Output one) {
  const Node* mul = r.Match(product, ops::kMul);
  for (int i = 0; i < 2 && mul; ++i) {
    if (mul->inputs[i] == one) return mul->inputs[1 - i];
  }
  return {};
}

std::optional<Scaled> Unscale(const Rewriter& r, const Scaled& scaled) {
  const Node* node = r.Match(scaled.base);
  if (node == nullptr || r.info(scaled.base).dtype != DType::kFloat32)
    return std::nullopt;
  if (node->op == &ops::kNeg) return Scaled{-scaled.factor, node->inputs[0]};
  if (node->op == &ops::kDiv) {
    const std::optional<double> divisor = TameOperand(r, *node, 1);
    if (divisor) return Scaled{scaled.factor / *divisor, node->inputs[0]};
  }
  for (int i = 0; i < 2 && node->op == &ops::kMul; ++i) {
    const std::optional<double> factor = TameOperand(r, *node, i);
    if (factor) return Scaled{scaled.factor * *factor, node->inputs[1 - i]};
  }
  return std::nullopt;
}

bool NearlyEqual(double a, double b) {
  return std::isfinite(b) && std::abs(a - b) <= 5e-7 * std::abs(b);
}

bool Polynomial::Is(const Coefficients& expected) const {
  return std::ranges::equal(coefficients, expected, NearlyEqual);
}

std::optional<Polynomial> Expand(const Rewriter& r, Output output, int depth,
                                 Output variable) {
  Expansion expansion(r, variable);
  const std::optional<Coefficients> coefficients = expansion.Of(output, depth);
  if (!coefficients || !expansion.variable().valid() ||
      r.info(expansion.variable()).dtype != DType::kFloat32) {
    return std::nullopt;
  }
  return Polynomial{expansion.variable(), *coefficients};
}

void ReplaceArithmetic(Rewriter& r, NodeId root, Output replacement) {
  if (!r.Replace({root, 0}, replacement)) return;
  std::vector<NodeId> visited = {root};
  for (size_t i = 0; i < visited.size(); ++i) {
    for (const Output input : r.node(visited[i]).inputs) {
      if (r.CountUses(input.node) > 0 ||
          std::ranges::count(visited, input.node) > 0)
        continue;
      visited.push_back(input.node);
      if (r.Match(input, ops::kDiv) || r.Match(input, ops::kPow))
        r.Erase(input.node);
    }
  }
}

}  // namespace sluice
