#include "graph/import/onnx/ops/linalg/predictions.h"

#include <cmath>
#include <numbers>

#include "graph/import/expressions.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"

namespace sluice::onnx {
namespace {

// By Winitzki's approximation of the inverse error function, as the reference
// implementation does.
Value Probit(Value p) {
  constexpr double kA = 0.147;
  const Value x = p * 2 - 1;
  const Value log = Unary(ops::kLog, (1 - x) * (x + 1));
  const Value v = log * 0.5 + 2 / (std::numbers::pi * kA);
  const Value square = Unary(ops::kSqrt, v * v - log / kA) - v;
  return Unary(ops::kSign, x) * Unary(ops::kSqrt, square) * std::numbers::sqrt2;
}

}  // namespace

Transform NamedTransform(LoweringContext& n) {
  return static_cast<Transform>(
      n.Choice("post_transform",
               {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Value Transformed(Value scores, Transform transform) {
  switch (transform) {
    case Transform::kSoftmax:
      return Unary(ops::kSoftmax, scores);
    case Transform::kLogistic:
      return Unary(ops::kSigmoid, scores);
    case Transform::kSoftmaxZero: {
      const Value counts =
          Binary(ops::kGreater, Unary(ops::kAbs, scores), scores.Like(1e-7));
      return Unary(ops::kSoftmax,
                   Select(counts, scores, scores.Like(-INFINITY)));
    }
    case Transform::kProbit:
      return Probit(scores);
    default:
      return scores;
  }
}

Value Rows(LoweringContext& n, DType dtype) {
  const Value x = Cast(n.input(0), dtype);
  if (x.rank() == 2) return x;
  return Reshape(x, Concat({n.IntsLiteral({-1}), DimAt(x, -1)}));
}

Tensor Labels(LoweringContext& n, const char* integers) {
  const auto strings = n.StringsOrNone("classlabels_strings");
  const auto numbers = n.IntsOrNone(integers);
  return strings.empty() ? Tensor::Vector(numbers) : Tensor::Vector(strings);
}

absl::Status YieldBestClass(Value scores, const Tensor& labels,
                            Transform transform) {
  LoweringContext& n = scores.node();
  const Value best = Binary(ops::kArgMax, scores, n.IntLiteral(1));
  const Value label = Gather(n.Literal(labels), best);
  return n.Yield(
      {label, Cast(Transformed(scores, transform), DType::kFloat32)});
}

absl::Status YieldEitherClass(Value score, const Tensor& labels,
                              Transform transform, double threshold,
                              double total) {
  LoweringContext& n = score.node();
  const Value second =
      Binary(ops::kGreater, Squeeze(score, {1}), score.Like(threshold));
  const Value label = Gather(n.Literal(labels), Cast(second, DType::kInt64));
  const Value both = Transformed(Concat({total - score, score}, 1), transform);
  return n.Yield({label, Cast(both, DType::kFloat32)});
}

}  // namespace sluice::onnx
