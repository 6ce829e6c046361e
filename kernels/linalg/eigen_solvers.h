// Eigen's factorisations, on float64 matrices that lie column by column. Each
// further type or order would cost another 70 KB of code.

#ifndef KERNELS_LINALG_EIGEN_SOLVERS_H_
#define KERNELS_LINALG_EIGEN_SOLVERS_H_

#include <cstdint>

#include "kernels/pacer.h"

namespace sluice {

struct ColumnMatrix {
  double& operator()(int64_t row, int64_t column) const {
    return data[column * rows + row];
  }

  double* data;
  int64_t rows;
  int64_t columns;
};

// These take matrices that have elements.

// Works in place. Row i of l u is row order[i] of what `a` was.
// Returns the sign of that permutation.
int FactorLu(ColumnMatrix a, int64_t* order);
// Works in the lower triangle. False unless `a` is positive definite.
bool FactorCholesky(ColumnMatrix a);

enum class Triangle { kLower, kUnitLower, kUpper };
// Makes `b` the x for which triangle(a) x = b.
void SolveTriangle(ColumnMatrix a, Triangle triangle, ColumnMatrix b,
                   Pacer& pacer);

// Sets `x` to the shortest that minimises |a x - b|^2 + weight |x|^2. Singular
// values below about `epsilon` of the greatest count as zero.
void SolveLeastSquares(ColumnMatrix a, ColumnMatrix b, double weight,
                       double epsilon, ColumnMatrix x, Pacer& pacer);

}  // namespace sluice

#endif  // KERNELS_LINALG_EIGEN_SOLVERS_H_
