// Matrix products.

#include "graph/ops/linalg/matmul.h"

#include <cmath>

#include "graph/import/einsum.h"
#include "graph/import/onnx/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/layers.h"
#include "graph/ops/math/reduce.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

bool IsFraction(float factor) { return factor != std::trunc(factor); }

absl::Status LowerGemm(NodeContext& n) { return n.Yield(Gemm(n)); }

absl::Status LowerEinsum(NodeContext& n) {
  ASSIGN_OR_RETURN(
      const Output result,
      sluice::LowerEinsum(n.builder(), n.String("equation"), n.inputs()));
  return n.Yield(result);
}

}  // namespace

Value ScaledProduct(NodeContext& n) {
  const Value product = Binary(
      ops::kMatMul, n.input(0), n.input(1),
      {{"transpose_a", n.Bool("transA")}, {"transpose_b", n.Bool("transB")}});
  const float alpha = n.Float("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

Value Gemm(NodeContext& n) {
  n.Note(ExpectRank(n.input(0).info(), 2, "A"));
  n.Note(ExpectRank(n.input(1).info(), 2, "B"));
  const Value product = ScaledProduct(n);
  const float beta = n.Float("beta", 1);
  if (IsInteger(product.dtype()) && (IsFraction(n.Float("alpha", 1)) ||
                                     (n.has_input(2) && IsFraction(beta)))) {
    n.Note(Unsupported("integers scaled by a fraction"));
  }
  n.Ignore(
      {"broadcast"});  // before opset 7, it only permitted what is now usual
  n.IgnoreInput(2);    // if beta is 0
  if (!n.has_input(2) || beta == 0) return product;
  return product + (beta == 1 ? n.input(2) : n.input(2) * beta);
}

void AddLinalgLowerings(OpTable& table) {
  table.Add("Det", LowerAs<ops::kDeterminant>);
  table.Add("Einsum", LowerEinsum);
  table.Add("Gemm", LowerGemm);
  table.Add("MatMul", LowerAs<ops::kMatMul>);
}

}  // namespace sluice::onnx
