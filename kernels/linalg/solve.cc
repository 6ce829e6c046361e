// Solving and factorising, one matrix of a batch at a time.
//
// A complex number x + iy is loaded as the block [[x, -y], [y, x]], which keeps
// sums, products and adjoints. So the real solvers serve complex matrices too.

#include "graph/ops/linalg/solve.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <vector>

#include "kernels/linalg/eigen_solvers.h"

namespace sluice {
namespace {

using ops::SystemKind;

bool IsSingle(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kComplex64;
}

// A complex element has two parts.
void SetPart(Tensor& y, int64_t at, double value) {
  if (IsSingle(y.dtype())) {
    y.mutable_data<float>()[at] = static_cast<float>(value);
  } else {
    y.mutable_data<double>()[at] = value;
  }
}

// A float64 matrix in the run's memory, which stands for one of a tensor's.
class Workspace : public ColumnMatrix {
 public:
  // For a right-hand side or a solution, the first column of each block is
  // enough. Those columns are the complex matrix itself.
  static absl::StatusOr<Workspace> For(const KernelContext& c, const Tensor& x,
                                       bool whole_blocks) {
    Workspace w;
    w.parts_ = IsComplex(x.dtype()) ? 2 : 1;
    w.block_columns_ = whole_blocks ? w.parts_ : 1;
    w.rows = x.shape()[x.rank() - 2] * w.parts_;
    w.columns = x.shape().back() * w.block_columns_;
    ASSIGN_OR_RETURN(w.memory_,
                     c.Temporary(DType::kFloat64, {w.columns, w.rows}));
    w.data = w.memory_.mutable_data<double>();
    return w;
  }

  int parts() const { return parts_; }
  std::complex<double> Pivot(int64_t i) const {
    return {(*this)(i * parts_, i), parts_ == 2 ? (*this)(2 * i + 1, i) : 0};
  }
  void Fill(double value) const { std::fill_n(data, rows * columns, value); }

  void Load(const Tensor& x, int64_t matrix) const {
    ForEachPart(matrix, [&](int64_t at, int64_t row, int64_t column) {
      const double value =
          IsSingle(x.dtype()) ? x.data<float>()[at] : x.data<double>()[at];
      (*this)(row, column) = value;
      if (block_columns_ == 2) {
        (*this)(row ^ 1, column + 1) = row % 2 == 0 ? value : -value;
      }
    });
  }

  void Store(Tensor& y, int64_t matrix) const {
    ForEachPart(matrix, [&](int64_t at, int64_t row, int64_t column) {
      SetPart(y, at, (*this)(row, column));
    });
  }

 private:
  // Visits the real and imaginary parts in the order of the tensor.
  template <typename Visit>
  void ForEachPart(int64_t matrix, Visit visit) const {
    int64_t at = matrix * rows * (columns / block_columns_);
    for (int64_t row = 0; row < rows; row += parts_) {
      for (int64_t column = 0; column < columns; column += block_columns_) {
        for (int i = 0; i < parts_; ++i) visit(at++, row + i, column);
      }
    }
  }

  Tensor memory_;
  int parts_ = 1;
  int block_columns_ = 1;
};

int64_t CountMatrices(const Tensor& x) {
  return NumElements(absl::MakeConstSpan(x.shape()).first(x.rank() - 2));
}

// The matrix of `x` that is broadcast to matrix `index` of `y`.
int64_t SourceOf(int64_t index, const Tensor& x, const Tensor& y) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int back = 3; back <= x.rank(); ++back) {
    const int64_t size = x.dim(x.rank() - back);
    source += index % size * stride;
    index /= y.dim(y.rank() - back);
    stride *= size;
  }
  return source;
}

int64_t WorkNs(ColumnMatrix a) {
  return 200 + a.rows * a.columns * (4 + std::min(a.rows, a.columns) / 8);
}

absl::Status Singular() { return Invalid("a matrix is not invertible"); }

// Destroys `a`.
absl::Status SolveSquare(ColumnMatrix a, ColumnMatrix b, ColumnMatrix x,
                         Pacer& pacer) {
  std::vector<int64_t> order(a.rows);
  FactorLu(a, order.data());
  for (int64_t i = 0; i < a.rows; ++i) {
    if (a(i, i) == 0) return Singular();
  }
  for (int64_t j = 0; j < b.columns; ++j) {
    for (int64_t i = 0; i < b.rows; ++i) x(i, j) = b(order[i], j);
  }
  SolveTriangle(a, Triangle::kUnitLower, x, pacer);
  SolveTriangle(a, Triangle::kUpper, x, pacer);
  return absl::OkStatus();
}

// A complex diagonal element sticks out of the triangle. Multiplying its
// equation by its conjugate makes it real.
void MakeDiagonalReal(ColumnMatrix a, ColumnMatrix b) {
  for (int64_t i = 0; i < a.rows; i += 2) {
    const double size = std::hypot(a(i, i), a(i + 1, i));
    if (size == 0) continue;
    const double cos = a(i, i) / size;
    const double sin = a(i + 1, i) / size;
    for (const ColumnMatrix& side : {a, b}) {
      for (int64_t j = 0; j < side.columns; ++j) {
        const double real = side(i, j);
        side(i, j) = cos * real + sin * side(i + 1, j);
        side(i + 1, j) = cos * side(i + 1, j) - sin * real;
      }
    }
  }
}

absl::Status RunSolve(const KernelContext& c, SystemKind kind) {
  const double weight = c.num_inputs() > 2 ? DoubleAt(c.input(2), 0) : 0;
  if (!(weight >= 0)) return Invalid("the regulariser cannot be ", weight);
  Tensor& y = c.output();
  ASSIGN_OR_RETURN(const Workspace a, Workspace::For(c, c.input(0), true));
  ASSIGN_OR_RETURN(const Workspace b, Workspace::For(c, c.input(1), false));
  ASSIGN_OR_RETURN(const Workspace x, Workspace::For(c, y, false));
  const double epsilon = IsSingle(y.dtype())
                             ? std::numeric_limits<float>::epsilon()
                             : std::numeric_limits<double>::epsilon();
  Pacer pacer(c);
  for (int64_t i = 0; i < CountMatrices(y); ++i) {
    pacer.Spend(WorkNs(a));
    a.Load(c.input(0), SourceOf(i, c.input(0), y));
    b.Load(c.input(1), SourceOf(i, c.input(1), y));
    if (a.rows == 0) {
      x.Fill(0);
    } else if (kind == SystemKind::kSquare) {
      RETURN_IF_ERROR(SolveSquare(a, b, x, pacer));
    } else if (kind == SystemKind::kLeastSquares) {
      SolveLeastSquares(a, b, weight, epsilon / a.parts(), x, pacer);
    } else {
      if (a.parts() == 2) MakeDiagonalReal(a, b);
      std::copy_n(b.data, b.rows * b.columns, x.data);
      const bool lower = kind == SystemKind::kLower;
      SolveTriangle(a, lower ? Triangle::kLower : Triangle::kUpper, x, pacer);
    }
    x.Store(y, i);
  }
  return absl::OkStatus();
}

// Calls visit(a, i) with each matrix i of input 0.
absl::Status ForEachMatrix(
    const KernelContext& c, bool whole_blocks,
    absl::FunctionRef<absl::Status(const Workspace&, int64_t)> visit) {
  ASSIGN_OR_RETURN(const Workspace a,
                   Workspace::For(c, c.input(0), whole_blocks));
  Pacer pacer(c);
  for (int64_t i = 0; i < CountMatrices(c.input(0)); ++i) {
    pacer.Spend(WorkNs(a));
    a.Load(c.input(0), i);
    RETURN_IF_ERROR(visit(a, i));
  }
  return absl::OkStatus();
}

absl::Status RunInverse(const KernelContext& c) {
  ASSIGN_OR_RETURN(const Workspace unit, Workspace::For(c, c.output(), false));
  ASSIGN_OR_RETURN(const Workspace x, Workspace::For(c, c.output(), false));
  unit.Fill(0);
  for (int64_t j = 0; j < unit.columns; ++j) unit(j * unit.parts(), j) = 1;
  Pacer pacer(c);
  return ForEachMatrix(c, true, [&](const Workspace& a, int64_t i) {
    RETURN_IF_ERROR(SolveSquare(a, unit, x, pacer));
    x.Store(c.output(), i);
    return absl::OkStatus();
  });
}

absl::Status RunCholesky(const KernelContext& c) {
  return ForEachMatrix(c, true, [&](const Workspace& a, int64_t i) {
    // The diagonal of a Hermitian matrix is real.
    for (int64_t j = 0; a.parts() == 2 && j < a.rows; j += 2) a(j + 1, j) = 0;
    if (!FactorCholesky(a)) a.Fill(std::numeric_limits<double>::quiet_NaN());
    for (int64_t j = 1; j < a.columns; ++j) std::fill_n(&a(0, j), j, 0);
    a.Store(c.output(), i);
    return absl::OkStatus();
  });
}

// FactorLu for a workspace without whole blocks. Pivoting would tear those
// apart, so a complex matrix is eliminated here.
int FactorAnyLu(const Workspace& a, int64_t* order) {
  const int64_t n = a.columns;
  if (n == 0) return 1;
  if (a.parts() == 1) return FactorLu(a, order);
  auto* const z = reinterpret_cast<std::complex<double>*>(a.data);
  std::iota(order, order + n, 0);
  int sign = 1;
  for (int64_t k = 0; k < n; ++k) {
    std::complex<double>* const column = z + k * n;
    const int64_t pivot =
        std::ranges::max_element(column + k, column + n, {},
                                 [](auto x) { return std::abs(x); }) -
        column;
    if (column[pivot] == 0.0) continue;
    if (pivot != k) sign = -sign;
    std::swap(order[k], order[pivot]);
    for (int64_t j = 0; j < n; ++j) std::swap(z[j * n + k], z[j * n + pivot]);
    for (int64_t i = k + 1; i < n; ++i) column[i] /= column[k];
    for (auto* later = column + n; later != z + n * n; later += n) {
      for (int64_t i = k + 1; i < n; ++i) later[i] -= column[i] * later[k];
    }
  }
  return sign;
}

absl::Status RunLu(const KernelContext& c) {
  return ForEachMatrix(c, false, [&](const Workspace& a, int64_t i) {
    FactorAnyLu(a, c.output(1).mutable_data<int64_t>() + i * a.columns);
    for (int64_t j = 0; j < a.columns; ++j) {
      if (a.Pivot(j) == 0.0) return Singular();
    }
    a.Store(c.output(), i);
    return absl::OkStatus();
  });
}

absl::Status RunLogDeterminant(const KernelContext& c) {
  std::vector<int64_t> order(c.input(0).shape().back());
  return ForEachMatrix(c, false, [&](const Workspace& a, int64_t i) {
    std::complex<double> sign = FactorAnyLu(a, order.data());
    double log_size = 0;
    for (int64_t j = 0; j < a.columns; ++j) {
      const double size = std::abs(a.Pivot(j));
      sign *= a.Pivot(j) / size;
      log_size += std::log(size);
    }
    if (!std::isfinite(log_size)) sign = 0;
    SetPart(c.output(0), i * a.parts(), sign.real());
    SetPart(c.output(1), i * a.parts(), log_size);
    if (a.parts() == 2) {
      SetPart(c.output(0), 2 * i + 1, sign.imag());
      SetPart(c.output(1), 2 * i + 1, 0);
    }
    return absl::OkStatus();
  });
}

Kernel Costed(const PrepareContext& p, decltype(Kernel::run) run) {
  if (p.output().size() == 0) return EmptyKernel();
  const double size = std::max(p.input(0).size(), p.output().size());
  return {.run = std::move(run),
          .cost_ns = 300 + size * (4 + 0.2 * p.input(0).dim(-1))};
}

absl::StatusOr<Kernel> PrepareSolve(const PrepareContext& p) {
  return Costed(p, [kind = p.attrs<ops::SolveAttrs>().kind](
                       const KernelContext& c) { return RunSolve(c, kind); });
}

template <absl::Status (*kRun)(const KernelContext&)>
absl::StatusOr<Kernel> PrepareSquare(const PrepareContext& p) {
  return Costed(p, kRun);
}

}  // namespace

void AddLinalgSolveKernels(KernelRegistry& registry) {
  registry.Add(ops::kSolve, PrepareSolve);
  registry.Add(ops::kInverse, PrepareSquare<RunInverse>);
  registry.Add(ops::kCholesky, PrepareSquare<RunCholesky>);
  registry.Add(ops::kLu, PrepareSquare<RunLu>);
  registry.Add(ops::kLogDeterminant, PrepareSquare<RunLogDeterminant>);
}

}  // namespace sluice
