#include "graph/ops/linalg/support_vectors.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/kernel.h"
#include "kernels/pacer.h"
#include "kernels/simd/ceil_div.h"

namespace sluice {
namespace {

// The distances from x to kCount columns of y, whose sums stay in registers.
template <int kCount, typename T>
void Distances(const T* x, const T* y, int64_t features, int64_t points,
               T* out) {
  T sums[kCount] = {};
  for (int64_t f = 0; f < features; ++f, y += points) {
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) sums[i] += (x[f] - y[i]) * (x[f] - y[i]);
  }
  std::copy_n(sums, kCount, out);
}

// An item is one row against one block of columns. All rows pass a block while
// it is in the cache.
template <typename T>
Kernel DistancesKernel(const PrepareContext& p) {
  constexpr int kBlock = 128 / sizeof(T);
  const int64_t rows = p.input(0).dim(0);
  const int64_t features = p.input(0).dim(1);
  const int64_t points = p.input(1).dim(1);
  const int64_t items = rows * simd::CeilDiv(points, kBlock);
  const double item_ns = 5 + 3.0 * features;
  const auto run = [=](const KernelContext& c) {
    c.ParallelFor(items, item_ns, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t first = item / rows * kBlock;
        const T* x = c.input(0).data<T>() + item % rows * features;
        const T* y = c.input(1).data<T>();
        T* out = c.output().mutable_data<T>() + item % rows * points;
        if (first + kBlock <= points) {
          Distances<kBlock>(x, y + first, features, points, out + first);
          continue;
        }
        int64_t i = first;
        for (; i + 4 <= points; i += 4) {
          Distances<4>(x, y + i, features, points, out + i);
        }
        for (; i < points; ++i)
          Distances<1>(x, y + i, features, points, out + i);
      }
    });
    return absl::OkStatus();
  };
  return {.run = run, .cost_ns = items * item_ns, .splits = true};
}

absl::StatusOr<Kernel> PrepareDistances(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const DType dtype = p.input(0).dtype;
  if (dtype == DType::kFloat32) return DistancesKernel<float>(p);
  if (dtype == DType::kFloat64) return DistancesKernel<double>(p);
  return p.UnsupportedDType(dtype);
}

// In doubles, since the terms are often far larger than their sum.
double Dot(const float* a, const float* b, int64_t count) {
  constexpr int kSums = 8;
  double sums[kSums] = {};
  int64_t i = 0;
  for (; i + kSums <= count; i += kSums) {
#pragma GCC unroll 8
    for (int j = 0; j < kSums; ++j) sums[j] += double{a[i + j]} * b[i + j];
  }
  for (; i < count; ++i) sums[0] += double{a[i]} * b[i];
  return std::accumulate(sums, sums + kSums, 0.0);
}

void ScoreRows(const KernelContext& c, absl::Span<const int64_t> starts,
               int64_t begin, int64_t end) {
  const int64_t classes = std::ssize(starts) - 1;
  const int64_t vectors = starts.back();
  const auto* coefficients = c.input(1).data<float>();
  auto* score = c.output(0).mutable_data<float>() + begin * c.output(0).dim(1);
  std::vector<int64_t> wins;
  Pacer pacer(c);
  for (int64_t row = begin; row < end; ++row) {
    const float* likeness = c.input(0).data<float>() + row * vectors;
    // A class has no row of coefficients against itself.
    const auto weigh = [&](int64_t own, int64_t other) {
      const float* weights = coefficients + (other - (other > own)) * vectors;
      return Dot(likeness + starts[own], weights + starts[own],
                 starts[own + 1] - starts[own]);
    };
    const auto* bias = c.input(2).data<float>();
    wins.assign(classes, 0);
    for (int64_t i = 0; i < classes; ++i) {
      pacer.Spend(vectors + 10 * classes);
      for (int64_t j = i + 1; j < classes; ++j) {
        const double sum = weigh(i, j) + weigh(j, i) + *bias++;
        *score++ = static_cast<float>(sum);
        ++wins[sum > 0 ? i : j];
      }
    }
    c.output(1).mutable_data<int64_t>()[row] =
        std::ranges::max_element(wins) - wins.begin();
  }
}

// A kernel that calls body(context, begin, end) on the rows of input 0.
template <typename Body>
Kernel ByRows(const PrepareContext& p, double row_ns, Body body) {
  const auto run = [=](const KernelContext& c) {
    c.ParallelFor(c.input(0).dim(0), row_ns,
                  [&](int64_t begin, int64_t end) { body(c, begin, end); });
    return absl::OkStatus();
  };
  return {.run = run, .cost_ns = row_ns * p.input(0).dim(0), .splits = true};
}

absl::StatusOr<Kernel> PreparePairScores(const PrepareContext& p) {
  const double row_ns = 0.4 * p.input(1).size() + 10.0 * p.input(2).size();
  return ByRows(p, row_ns,
                [starts = p.attrs<ops::PairScoresAttrs>().starts](
                    const KernelContext& c, int64_t begin, int64_t end) {
                  ScoreRows(c, starts, begin, end);
                });
}

// The second method of Wu, Lin and Weng (2004): the p that sums to 1 and
// minimises p'Qp, by descent along one coordinate at a time. It stops where
// LIBSVM does, well before it has converged, so that its results are the same.
class Coupler {
 public:
  explicit Coupler(int64_t classes)
      : classes_(classes), q_(classes * classes), p_(classes), qp_(classes) {}

  void Solve(const float* pairs, float* out, Pacer& pacer) {
    constexpr int kMostSweeps = 100;
    Start(pairs);
    for (int sweep = 0; sweep < kMostSweeps && !Settled(); ++sweep) {
      for (int64_t i = 0; i < classes_; ++i) {
        pacer.Spend(10 + 3 * classes_);
        Descend(i);
      }
    }
    std::ranges::transform(p_, out,
                           [](double p) { return static_cast<float>(p); });
  }

 private:
  double& Q(int64_t i, int64_t j) { return q_[i * classes_ + j]; }

  void Start(const float* pairs) {
    std::ranges::fill(p_, 1.0 / classes_);
    std::ranges::fill(q_, 0);
    for (int64_t i = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) {
        const double first = *pairs++;
        const double second = 1 - first;
        Q(i, i) += second * second;
        Q(j, j) += first * first;
        Q(i, j) = Q(j, i) = -first * second;
      }
    }
  }

  // At the minimum, every element of Qp equals p'Qp.
  bool Settled() {
    for (int64_t i = 0; i < classes_; ++i) {
      qp_[i] = std::inner_product(p_.begin(), p_.end(), &Q(i, 0), 0.0);
    }
    pqp_ = std::inner_product(p_.begin(), p_.end(), qp_.begin(), 0.0);
    return std::ranges::none_of(qp_, [&](double each) {
      return std::abs(each - pqp_) >= 0.005 / classes_;
    });
  }

  void Descend(int64_t i) {
    const double step = (pqp_ - qp_[i]) / Q(i, i);
    const double scale = 1 / (1 + step);
    p_[i] += step;
    pqp_ = (pqp_ + step * (step * Q(i, i) + 2 * qp_[i])) * scale * scale;
    for (int64_t j = 0; j < classes_; ++j) {
      qp_[j] = (qp_[j] + step * Q(i, j)) * scale;
      p_[j] *= scale;
    }
  }

  int64_t classes_;
  std::vector<double> q_;
  std::vector<double> p_;
  std::vector<double> qp_;
  double pqp_ = 0;
};

void CoupleRows(const KernelContext& c, int64_t begin, int64_t end) {
  const int64_t classes = c.output().dim(1);
  Coupler coupler(classes);
  Pacer pacer(c);
  for (int64_t row = begin; row < end; ++row) {
    coupler.Solve(c.input(0).data<float>() + row * c.input(0).dim(1),
                  c.output().mutable_data<float>() + row * classes, pacer);
  }
}

absl::StatusOr<Kernel> PrepareCouplePairs(const PrepareContext& p) {
  return ByRows(p, 100 + 20.0 * p.input(0).dim(1), CoupleRows);
}

}  // namespace

void AddLinalgSupportVectorsKernels(KernelRegistry& registry) {
  registry.Add(ops::kSquaredDistances, PrepareDistances);
  registry.Add(ops::kPairScores, PreparePairScores);
  registry.Add(ops::kCouplePairs, PrepareCouplePairs);
}

}  // namespace sluice
