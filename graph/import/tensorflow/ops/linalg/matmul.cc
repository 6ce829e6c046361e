// Matrix products and determinants.

#include "graph/ops/linalg/matmul.h"

#include "graph/import/einsum.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerMatMul(NodeContext& n) {
  RETURN_IF_ERROR(ExpectRank(n.info(0), 2, "a"));
  RETURN_IF_ERROR(ExpectRank(n.info(1), 2, "b"));
  // Our MatMul would also take vectors and batches.
  const auto matrix = [&](int i) {
    if (n.info(i).ranked) return n.input(i);
    return Unary(ops::kExpectShape({.shape = Shape(2, kUnknownDim)}),
                 n.input(i));
  };
  return n.Yield(
      Binary(ops::kMatMul({.transpose_a = n.Bool("transpose_a", false),
                           .transpose_b = n.Bool("transpose_b", false)}),
             matrix(0), matrix(1)));
}

absl::Status LowerBatchMatMul(NodeContext& n) {
  const auto operand = [&](int i, bool adjoint) {
    Value x = n.input(i);
    if (adjoint && IsComplex(x.dtype())) x = Unary(ops::kConj, x);
    return Cast(x, n.op() == "BatchMatMulV3" ? n.Type("Tout") : x.dtype());
  };
  const bool adjoint_a = n.Bool("adj_x", false);
  const bool adjoint_b = n.Bool("adj_y", false);
  return n.Yield(
      n.Add(ops::kMatMul({.transpose_a = adjoint_a, .transpose_b = adjoint_b}),
            {operand(0, adjoint_a), operand(1, adjoint_b)}));
}

absl::Status LowerEquation(NodeContext& n) {
  ASSIGN_OR_RETURN(const Output result,
                   LowerEinsum(n.builder(), n.String("equation"), n.inputs()));
  return n.Yield(result);
}

}  // namespace

void AddMatMulLowerings(LoweringTable& table) {
  table.Add("MatMul", LowerMatMul);
  table.Add("SparseMatMul", LowerMatMul);  // dense, with a hint
  for (const std::string version : {"", "V2", "V3"}) {
    table.Add("BatchMatMul" + version, LowerBatchMatMul);
  }
  table.Add("Einsum", LowerEquation);
  table.Add("MatrixDeterminant", Direct(ops::kDeterminant));
}

}  // namespace sluice::tensorflow
