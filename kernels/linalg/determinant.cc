#include <algorithm>
#include <cmath>

#include "graph/ops/linalg/matmul.h"
#include "kernels/math/split.h"

namespace sluice {
namespace {

// Gaussian elimination with partial pivoting, which destroys the matrix. A
// library's would not let a deadline stop it.
absl::StatusOr<double> Eliminate(const KernelContext& c, double* matrix,
                                 int64_t n) {
  double determinant = 1;
  for (int64_t k = 0; k < n; ++k) {
    RETURN_IF_ERROR(c.Poll());
    double* top = matrix + k * n;
    double* pivot = top;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::abs(matrix[i * n + k]) > std::abs(pivot[k]))
        pivot = matrix + i * n;
    }
    if (pivot != top) {
      std::swap_ranges(top, top + n, pivot);
      determinant = -determinant;
    }
    determinant *= top[k];
    for (int64_t i = k + 1; i < n && top[k] != 0; ++i) {
      double* row = matrix + i * n;
      const double factor = row[k] / top[k];
      for (int64_t j = k + 1; j < n; ++j) row[j] -= factor * top[j];
    }
  }
  return determinant;
}

absl::Status RunDeterminant(const KernelContext& c) {
  const Tensor& x = c.input(0);
  const int64_t n = x.shape().back();
  const size_t size = DTypeSize(x.dtype());
  const Row widen = FindCastRow(x.dtype(), DType::kFloat64);
  const Row narrow = FindCastRow(DType::kFloat64, x.dtype());
  ASSIGN_OR_RETURN(Tensor matrix, c.Temporary(DType::kFloat64, {n, n}));
  for (int64_t i = 0; i < c.output().size(); ++i) {
    widen(At(x.data(), i * n * n, size), nullptr, matrix.mutable_data(), n * n);
    ASSIGN_OR_RETURN(const double determinant,
                     Eliminate(c, matrix.mutable_data<double>(), n));
    narrow(&determinant, nullptr, At(c.output().mutable_data(), i, size), 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareDeterminant(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  return Kernel{
      .run = RunDeterminant,
      .cost_ns = 50 + p.input(0).size() * (2 + p.input(0).dim(-1) * 0.1)};
}

}  // namespace

void AddLinalgDeterminantKernels(KernelRegistry& registry) {
  registry.Add(ops::kDeterminant, PrepareDeterminant);
}

}  // namespace sluice
