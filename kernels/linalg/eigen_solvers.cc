#include "kernels/linalg/eigen_solvers.h"

// Eigen would put 256 KB on the caller's stack, which may be small.
#define EIGEN_STACK_ALLOCATION_LIMIT 0
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/QR>
#include <algorithm>
#include <cmath>

namespace sluice {
namespace {

using Matrix = Eigen::Ref<Eigen::MatrixXd>;

Matrix View(ColumnMatrix m) {
  return Eigen::Map<Eigen::MatrixXd>(m.data, m.rows, m.columns);
}

}  // namespace

int FactorLu(ColumnMatrix a, int64_t* order) {
  Matrix view = View(a);
  const Eigen::PartialPivLU<Matrix> lu(view);
  for (int64_t i = 0; i < a.rows; ++i) {
    order[lu.permutationP().indices()[i]] = i;
  }
  return static_cast<int>(lu.permutationP().determinant());
}

bool FactorCholesky(ColumnMatrix a) {
  Matrix view = View(a);
  return Eigen::LLT<Matrix>(view).info() == Eigen::Success;
}

void SolveTriangle(ColumnMatrix a, Triangle triangle, ColumnMatrix b,
                   Pacer& pacer) {
  constexpr int64_t kColumnsAtOnce = 64;
  const Matrix view = View(a);
  for (int64_t first = 0; first < b.columns; first += kColumnsAtOnce) {
    const int64_t count = std::min(kColumnsAtOnce, b.columns - first);
    pacer.Spend(100 + a.rows * a.rows * count / 8);
    Matrix part = View({&b(0, first), b.rows, count});
    switch (triangle) {
      case Triangle::kLower:
        view.triangularView<Eigen::Lower>().solveInPlace(part);
        break;
      case Triangle::kUnitLower:
        view.triangularView<Eigen::UnitLower>().solveInPlace(part);
        break;
      case Triangle::kUpper:
        view.triangularView<Eigen::Upper>().solveInPlace(part);
    }
  }
}

void SolveLeastSquares(ColumnMatrix a, ColumnMatrix b, double weight,
                       double epsilon, ColumnMatrix x, Pacer& pacer) {
  // The weight becomes further equations for a tall matrix, and further
  // unknowns for a wide one. Either gives the same x.
  const int64_t side = std::min(a.rows, a.columns);
  const int64_t extra = weight > 0 ? side : 0;
  const bool tall = a.rows >= a.columns;
  Eigen::MatrixXd whole = Eigen::MatrixXd::Zero(a.rows + (tall ? extra : 0),
                                                a.columns + (tall ? 0 : extra));
  whole.topLeftCorner(a.rows, a.columns) = View(a);
  for (int64_t i = 1; i <= extra; ++i) {
    whole(whole.rows() - i, whole.cols() - i) = std::sqrt(weight);
  }
  Eigen::CompleteOrthogonalDecomposition<Eigen::MatrixXd> factors;
  factors.setThreshold(epsilon * side);
  factors.compute(whole);
  Eigen::VectorXd wanted = Eigen::VectorXd::Zero(whole.rows());
  for (int64_t j = 0; j < b.columns; ++j) {
    pacer.Spend(100 + whole.size());
    std::copy_n(&b(0, j), b.rows, wanted.data());
    const Eigen::VectorXd solution = factors.solve(wanted);
    std::copy_n(solution.data(), x.rows, &x(0, j));
  }
}

}  // namespace sluice
