#include "graph/import/onnx/ops/linalg/activation.h"

#include <string>

#include "graph/import/expressions.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

// `parameter` is asked for the first or the second only if there is one.
Value Apply(Value x, absl::FunctionRef<float(int)> parameter) {
  LoweringContext& n = x.node();
  const std::string name = n.String("activation", "");
  if (name.empty()) return x;
  if (name == "Relu") return Unary(ops::kRelu, x);
  if (name == "Tanh") return Unary(ops::kTanh, x);
  if (name == "Sigmoid") return Unary(ops::kSigmoid, x);
  if (name == "Softplus") return Unary(ops::kSoftplus, x);
  if (name == "Softsign") return Unary(ops::kSoftsign, x);
  if (name == "HardSwish") return Unary(ops::kHardSwish, x);
  if (name == "Elu") return Unary(ops::kElu({.alpha = parameter(0)}), x);
  if (name == "LeakyRelu") {
    return Unary(ops::kLeakyRelu({.alpha = parameter(0)}), x);
  }
  if (name == "Celu") {
    return Select(Binary(ops::kLess, x, x.Like(0)),
                  Unary(ops::kExpm1, x / parameter(0)) * parameter(0), x);
  }
  if (name == "ThresholdedRelu") {
    return Select(Binary(ops::kGreater, x, x.Like(parameter(0))), x, x.Like(0));
  }
  if (name == "Selu") {
    return Unary(ops::kElu({.alpha = parameter(0), .scale = parameter(1)}), x);
  }
  if (name == "HardSigmoid") {
    return Unary(
        ops::kHardSigmoid({.alpha = parameter(0), .beta = parameter(1)}), x);
  }
  if (name == "ScaledTanh" || name == "ParametricSoftplus") {
    const Op& curve = name == "ScaledTanh" ? ops::kTanh : ops::kSoftplus;
    return Unary(curve, x * parameter(1)) * parameter(0);
  }
  if (name == "Clip") {
    return n.Add(ops::kClip, {x, x.Like(parameter(0)), x.Like(parameter(1))});
  }
  n.Note(Unsupported("activation '", name, "'"));
  return x;
}

}  // namespace

Value ActivateByList(Value x) {
  LoweringContext& n = x.node();
  const absl::Span<const float> given = n.FloatsOrNone("activation_params");
  return Apply(x, [&](int i) {
    if (i < std::ssize(given)) return given[i];
    n.Note(Invalid("activation_params has too few values"));
    return 0.0F;
  });
}

Value ActivateByAttributes(Value x) {
  LoweringContext& n = x.node();
  // Those that the activation does not have.
  n.Ignore({"activation_alpha", "activation_beta", "activation_gamma"});
  const char* const second = n.String("activation", "") == "Selu"
                                 ? "activation_gamma"
                                 : "activation_beta";
  return Apply(
      x, [&](int i) { return n.Float(i == 0 ? "activation_alpha" : second); });
}

}  // namespace sluice::onnx
