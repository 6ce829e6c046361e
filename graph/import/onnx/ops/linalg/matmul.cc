// Matrix products, and the linear models of ai.onnx.ml.

#include "graph/import/onnx/ops/linalg/matmul.h"

#include <cmath>

#include "graph/import/einsum.h"
#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/activation.h"
#include "graph/import/onnx/ops/linalg/predictions.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/quantized/integer_products.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

bool IsFraction(float factor) { return factor != std::trunc(factor); }

// alpha * a * b, transposed as asked.
Value ScaledProduct(Value a, Value b) {
  LoweringContext& n = a.node();
  const Value product =
      Binary(ops::kMatMul({.transpose_a = n.Bool("transA", false),
                           .transpose_b = n.Bool("transB", false)}),
             a, b);
  const float alpha = n.Float("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

// The same of inputs 0 and 1, plus beta * input 2.
Value Gemm(NodeContext& n) {
  if (n.opset() < 29) n.Note(ExpectRank(n.input(0).info(), 2, "A"));
  n.Note(ExpectRank(n.input(1).info(), 2, "B"));
  const Value product = ScaledProduct(n.input(0), n.input(1));
  const float beta = n.Float("beta", 1);
  if (IsInteger(product.dtype()) && (IsFraction(n.Float("alpha", 1)) ||
                                     (n.has_input(2) && IsFraction(beta)))) {
    n.Note(Unsupported(NameOf(product.dtype()),
                       " with a fraction for alpha or beta"));
  }
  // Before opset 7, it only permitted what is now usual.
  n.Ignore({"broadcast"});
  n.IgnoreInput(2);  // if beta is 0
  if (!n.has_input(2) || beta == 0) return product;
  return product + (beta == 1 ? n.input(2) : n.input(2) * beta);
}

absl::Status LowerGemm(NodeContext& n) { return n.Yield(Gemm(n)); }

absl::Status LowerFusedGemm(NodeContext& n) {
  return n.Yield(ActivateByAttributes(Gemm(n)));
}

absl::Status LowerGemmFastGelu(NodeContext& n) {
  const Value y = Binary(ops::kMatMul, n.input(0), n.input(1));
  return n.Yield(Unary(ops::kGeluTanh, n.has_input(2) ? y + n.input(2) : y));
}

// From [rows, batch..., columns] to [batch..., rows, columns], if `flag` says.
Value BatchFirst(Value x, const char* flag) {
  LoweringContext& n = x.node();
  if (!n.Bool(flag, false)) return x;
  if (x.rank() >= 0 && x.rank() < 3) {
    n.Note(
        Invalid(flag, " needs a batch, which ", x.info().ToString(), " lacks"));
  }
  const Value batch = Slice(AxesFrom(x, 1), 0, 0, -1);
  return Binary(ops::kTranspose, x, Concat({batch, n.IntsLiteral({0, -1})}));
}

absl::Status LowerFusedMatMul(NodeContext& n) {
  return n.Yield(ScaledProduct(BatchFirst(n.input(0), "transBatchA"),
                               BatchFirst(n.input(1), "transBatchB")));
}

absl::Status LowerEinsum(NodeContext& n) {
  ASSIGN_OR_RETURN(
      const Output result,
      sluice::LowerEinsum(n.builder(), n.String("equation"), n.inputs()));
  return n.Yield(result);
}

absl::StatusOr<Value> LinearScores(NodeContext& n, int64_t targets) {
  const Tensor coefficients = Tensor::Vector(n.FloatsOrNone("coefficients"));
  if (targets < 1 || coefficients.size() % targets != 0) {
    return Invalid(coefficients.size(), " coefficients do not fit ", targets,
                   " targets");
  }
  const Value weights = Reshape(n.Literal(coefficients),
                                {targets, coefficients.size() / targets});
  const Value x = Rows(n, DType::kFloat32);
  const Value scores = Binary(ops::kMatMul, x, Transpose(weights, {1, 0}));
  if (n.FloatsOrNone("intercepts").empty()) return scores;
  return scores + n.Literal(Tensor::Vector(n.FloatsOrNone("intercepts")));
}

absl::Status LowerLinearRegressor(NodeContext& n) {
  ASSIGN_OR_RETURN(const Value scores, LinearScores(n, n.Int("targets", 1)));
  return n.Yield(Transformed(scores, NamedTransform(n)));
}

absl::Status LowerLinearClassifier(NodeContext& n) {
  // It says how the model was trained; post_transform does the rest.
  n.Ignore({"multi_class"});
  const Tensor labels = Labels(n, "classlabels_ints");
  const int64_t intercepts = std::ssize(n.FloatsOrNone("intercepts"));
  const int64_t targets = intercepts > 0 ? intercepts : labels.size();
  ASSIGN_OR_RETURN(const Value scores, LinearScores(n, targets));
  const Transform transform = NamedTransform(n);
  if (targets == 1 && labels.size() == 2) {
    return YieldEitherClass(scores, labels, transform, 0,
                            transform == Transform::kNone ? 1 : 0);
  }
  return YieldBestClass(scores, labels, transform);
}

}  // namespace

Value QuantizingProduct(Value x, Value weights, Value scale, Value zero) {
  const Value bytes = Unary(ops::kDynamicQuantize, x);
  const Value sums = x.node().Add(ops::kIntegerMatMul,
                                  {bytes, weights, bytes.WithPort(2), zero});
  return Cast(sums, DType::kFloat32) * (bytes.WithPort(1) * scale);
}

void AddMatMulLowerings(OpTable& table) {
  table.Add("Det", LowerAs<ops::kDeterminant>);
  table.Add("Einsum", LowerEinsum);
  table.Add("Gemm", LowerGemm);
  table.Add("MatMul", LowerAs<ops::kMatMul>);
  table.Add("ai.onnx.ml.LinearClassifier", LowerLinearClassifier);
  table.Add("ai.onnx.ml.LinearRegressor", LowerLinearRegressor);
  table.Add("com.microsoft.FusedGemm", LowerFusedGemm);
  table.Add("com.microsoft.FusedMatMul", LowerFusedMatMul);
  table.Add("com.microsoft.GemmFastGelu", LowerGemmFastGelu);
  table.Add("com.microsoft.TransposeMatMul", LowerFusedMatMul);  // its old name
}

}  // namespace sluice::onnx
