#include "graph/import/onnx/ops/linalg/activation.h"

#include <string>

#include "graph/import/expressions.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {

Value Activate(Value x, float alpha, float beta) {
  LoweringContext& n = x.node();
  const std::string name = n.String("activation", "");
  if (name.empty()) return x;
  if (name == "Relu") return Unary(ops::kRelu, x);
  if (name == "Tanh") return Unary(ops::kTanh, x);
  if (name == "Sigmoid") return Unary(ops::kSigmoid, x);
  if (name == "HardSwish") return Unary(ops::kHardSwish, x);
  if (name == "LeakyRelu") return Unary(ops::kLeakyRelu({.alpha = alpha}), x);
  if (name == "HardSigmoid") {
    return Unary(ops::kHardSigmoid({.alpha = alpha, .beta = beta}), x);
  }
  if (name == "Clip") {
    return n.Add(ops::kClip, {x, x.Like(alpha), x.Like(beta)});
  }
  n.Note(Unsupported("activation '", name, "'"));
  return x;
}

}  // namespace sluice::onnx
