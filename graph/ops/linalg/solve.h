// Systems of linear equations, and the factorisations behind them. Matrices
// are the last two axes of float or complex tensors, and are computed on in
// float64.

#ifndef GRAPH_OPS_LINALG_SOLVE_H_
#define GRAPH_OPS_LINALG_SOLVE_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// Bounds rows * columns * the lesser of them for a matrix that is factorised,
// since a deadline cannot stop that. A complex number counts as 2 by 2.
inline constexpr int64_t kMaxFactorizationWork = int64_t{1} << 33;

enum class SystemKind {
  kSquare,  // a singular matrix is an error
  // Only that triangle of the matrix is read.
  kLower,
  kUpper,
  // Any matrix: the shortest x among those that come nearest.
  kLeastSquares,
};

// (a[...,m,n], b[...,m,k], [weight]) -> x[...,n,k] for which a x = b. The
// batches broadcast. With the weight, a float64 scalar, kLeastSquares
// minimises |a x - b|^2 + weight |x|^2.
struct SolveAttrs {
  SystemKind kind = SystemKind::kSquare;
};
extern const OpWith<SolveAttrs> kSolve;

// (a[...,n,n]) -> its inverse. A singular matrix is an error.
extern const Op kInverse;

// (a[...,n,n]) -> the lower triangle l with l l* = a, of which only the lower
// triangle is read. It is NaN unless a is positive definite.
extern const Op kCholesky;

// (a[...,n,n]) -> (l and u in one matrix, without the ones on the diagonal of
// l; int64 rows[...,n]), where l u is a with its rows in that order. A singular
// matrix is an error.
extern const Op kLu;

// (a[...,n,n]) -> (the determinant over its size, the logarithm of that size).
extern const Op kLogDeterminant;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_SOLVE_H_
