// Inverses, linear systems and their factorisations.

#include "graph/ops/linalg/solve.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

using ops::SystemKind;

// Input 0, or its conjugate transpose.
Value Matrix(NodeContext& n) {
  const Value a = n.input(0);
  if (!n.Bool("adjoint", false)) return a;
  const Value axes = AxesFrom(a, 0);
  const Value swapped =
      Concat({Slice(axes, 0, 0, -2), Slice(axes, 0, -1, kToEnd),
              Slice(axes, 0, -2, -1)});
  return Binary(ops::kTranspose,
                IsComplex(a.dtype()) ? Unary(ops::kConj, a) : a, swapped);
}

absl::Status LowerInverse(NodeContext& n) {
  return n.Yield(Unary(ops::kInverse, Matrix(n)));
}

absl::Status LowerSolve(NodeContext& n) {
  return n.Yield(Binary(ops::kSolve, Matrix(n), n.input(1)));
}

absl::Status LowerTriangularSolve(NodeContext& n) {
  const bool lower = n.Bool("lower", true) != n.Bool("adjoint", false);
  return n.Yield(Binary(
      ops::kSolve({.kind = lower ? SystemKind::kLower : SystemKind::kUpper}),
      Matrix(n), n.input(1)));
}

// Only the fast way heeds the regulariser.
absl::Status LowerLeastSquares(NodeContext& n) {
  Outputs inputs = n.inputs();
  if (!n.Bool("fast", true) && inputs.size() == 3) inputs.pop_back();
  return n.Yield(
      n.Add(ops::kSolve({.kind = SystemKind::kLeastSquares}), inputs));
}

absl::Status LowerLu(NodeContext& n) {
  const Value lu = Unary(ops::kLu, n.input(0));
  return n.Yield(
      {lu, Cast(lu.WithPort(1), n.Type("output_idx_type", DType::kInt32))});
}

}  // namespace

void AddSolveLowerings(LoweringTable& table) {
  table.Add("MatrixInverse", LowerInverse);
  table.Add("MatrixSolve", LowerSolve);
  table.Add("MatrixTriangularSolve", LowerTriangularSolve);
  table.Add("MatrixSolveLs", LowerLeastSquares);
  table.Add("Cholesky", Direct(ops::kCholesky));
  table.Add("Lu", LowerLu, "lu p");
  table.Add("LogMatrixDeterminant", Direct(ops::kLogDeterminant),
            "sign log_abs_determinant");
}

}  // namespace sluice::tensorflow
