#include "kernels/simd/reduce.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/reduce.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"
#include "kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

using math::kInfinity;
using math::Splat;

// Up to this length, a row is folded faster an element at a time.
constexpr int64_t kShortRow = 6;

// Each way to fold has an identity, and combines two vectors, two floats or the
// lanes of one vector.
struct Sum {
  static constexpr float kIdentity = 0;
  static Vector Of(Vector a, Vector b) { return hn::Add(a, b); }
  static float Of(float a, float b) { return a + b; }
  static float Of(Vector v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }
};

struct Product {
  static constexpr float kIdentity = 1;
  static Vector Of(Vector a, Vector b) { return hn::Mul(a, b); }
  static float Of(float a, float b) { return a * b; }
  static float Of(Vector v) {
    HWY_ALIGN float lanes[kLanes];
    hn::Store(v, Floats(), lanes);
    float product = 1;
    for (const float lane : lanes) product *= lane;
    return product;
  }
};

struct Max {
  static constexpr float kIdentity = -kInfinity;
  static Vector Of(Vector a, Vector b) { return math::Maximum(a, b); }
  static float Of(float a, float b) {
    return std::isnan(b) ? b : std::max(a, b);
  }
  static float Of(Vector v) {
    if (!hn::AllFalse(Floats(), hn::IsNaN(v))) return math::kNan;
    return hn::GetLane(hn::MaxOfLanes(Floats(), v));
  }
};

struct Min {
  static constexpr float kIdentity = kInfinity;
  static Vector Of(Vector a, Vector b) { return math::Minimum(a, b); }
  static float Of(float a, float b) {
    return std::isnan(b) ? b : std::min(a, b);
  }
  static float Of(Vector v) { return -Max::Of(hn::Neg(v)); }
};

// Addresses a whole vector the way FirstLanes does a part of one.
struct AllLanes {
  HWY_INLINE Vector Load(const float* from) const {
    return hn::LoadU(Floats(), from);
  }
  HWY_INLINE void Store(Vector value, float* to) const {
    hn::StoreU(value, Floats(), to);
  }
};

// Calls visit(i, lanes) for the vectors that cover [0, n).
template <typename Visit>
HWY_INLINE void ForEachVector(int64_t n, Visit visit) {
  int64_t i = 0;
  for (; i + kLanes <= n; i += kLanes) visit(i, AllLanes());
  if (kLanes > 1 && i < n) visit(i, FirstLanes(n - i));
}

// Folds term(i, lanes) over [0, n), in four chains that hide the latency.
template <typename Fold, typename Term>
HWY_INLINE float FoldRow(int64_t n, Term term) {
  const Vector identity = Splat(Fold::kIdentity);
  Vector a = identity;
  int64_t i = 0;
  if (n >= 4 * kLanes) {
    Vector b = identity;
    Vector c = identity;
    Vector d = identity;
    for (; i + 4 * kLanes <= n; i += 4 * kLanes) {
      a = Fold::Of(a, term(i, AllLanes()));
      b = Fold::Of(b, term(i + kLanes, AllLanes()));
      c = Fold::Of(c, term(i + 2 * kLanes, AllLanes()));
      d = Fold::Of(d, term(i + 3 * kLanes, AllLanes()));
    }
    a = Fold::Of(Fold::Of(a, b), Fold::Of(c, d));
  }
  for (; i + kLanes <= n; i += kLanes) a = Fold::Of(a, term(i, AllLanes()));
  if (kLanes > 1 && i < n) {
    a = Fold::Of(a, hn::IfThenElse(hn::FirstN(Floats(), n - i),
                                   term(i, FirstLanes(n - i)), identity));
  }
  return Fold::Of(a);
}

// A long sum is taken in pieces, to keep its rounding error small.
template <typename Term>
HWY_INLINE float SumRow(int64_t n, Term term) {
  constexpr int64_t kPiece = 256 * kLanes;
  double sum = 0;
  for (int64_t at = 0; at < n; at += kPiece) {
    sum += FoldRow<Sum>(std::min(kPiece, n - at),
                        [&](int64_t i, auto lanes)
                            HWY_ATTR { return term(at + i, lanes); });
  }
  return static_cast<float>(sum);
}

template <typename Fold>
HWY_INLINE float FoldElements(const float* x, int64_t n) {
  if (n > kShortRow) {
    return FoldRow<Fold>(
        n, [&](int64_t i, auto lanes) HWY_ATTR { return lanes.Load(x + i); });
  }
  float result = Fold::kIdentity;
  for (int64_t i = 0; i < n; ++i) result = Fold::Of(result, x[i]);
  return result;
}

// One vector's worth of lines that lie side by side.
template <typename Fold, typename Lanes>
HWY_INLINE Vector FoldColumns(const float* x, const Lines& lines, Lanes lanes) {
  Vector result = Splat(Fold::kIdentity);
  for (int64_t i = 0; i < lines.length; ++i) {
    result = Fold::Of(result, lanes.Load(x + i * lines.stride));
  }
  return result;
}

template <typename Fold>
HWY_FLATTEN void FoldAll(const void* in, const Lines& lines, void* out) {
  const float* x = static_cast<const float*>(in);
  float* y = static_cast<float*>(out);
  if (lines.stride == 1) {
    for (int64_t j = 0; j < lines.count; ++j) {
      y[j] = FoldElements<Fold>(x + j * lines.step, lines.length);
    }
    return;
  }
  constexpr int kVectors = 4;
  int64_t j = 0;
  for (; j + kVectors * kLanes <= lines.count; j += kVectors * kLanes) {
    Vector results[kVectors];
    SLUICE_UNROLL for (Vector& result : results) result =
        Splat(Fold::kIdentity);
    for (int64_t i = 0; i < lines.length; ++i) {
      const float* row = x + i * lines.stride + j;
      SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
        results[v] = Fold::Of(results[v], AllLanes().Load(row + v * kLanes));
      }
    }
    SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
      AllLanes().Store(results[v], y + j + v * kLanes);
    }
  }
  ForEachVector(lines.count - j, [&](int64_t i, auto lanes) HWY_ATTR {
    lanes.Store(FoldColumns<Fold>(x + j + i, lines, lanes), y + j + i);
  });
}

// Each pass takes a few rows, so that the slow ends of their folds overlap.
constexpr int64_t kMostRows = 4;
constexpr int64_t RowsAtOnce(int64_t n) { return n <= 1024 ? kMostRows : 1; }

// LogSoftmax leaves the 1 of a largest element out of its sum, and takes Log1p
// of the rest, so that a log-probability near 0 keeps its digits. To that end
// it counts the largest elements apart from the terms of the others.
HWY_INLINE Vector OneIfLargest(Vector shifted) {
  return hn::IfThenElseZero(hn::Eq(shifted, Splat(0)), Splat(1));
}
HWY_INLINE Vector UnlessLargest(Vector shifted, Vector term) {
  return hn::IfThenZeroElse(hn::Eq(shifted, Splat(0)), term);
}

template <bool kLog>
HWY_INLINE void SoftmaxOfRows(const float* x, int64_t rows, int64_t n,
                              float* y) {
  float largest[kMostRows];
  float sums[kMostRows];
  for (int64_t j = 0; j < rows; ++j)
    largest[j] = FoldElements<Max>(x + j * n, n);
  for (int64_t j = 0; j < rows; ++j) {
    const Vector shift = Splat(largest[j]);
    sums[j] = SumRow(n, [&](int64_t i, auto lanes) HWY_ATTR {
      const Vector shifted = hn::Sub(lanes.Load(x + j * n + i), shift);
      const Vector e = math::ExpOfNonPositive(shifted);
      if (!kLog) lanes.Store(e, y + j * n + i);
      return kLog ? UnlessLargest(shifted, e) : e;
    });
    if (!kLog) continue;
    const float ties = SumRow(n, [&](int64_t i, auto lanes) HWY_ATTR {
      return OneIfLargest(hn::Sub(lanes.Load(x + j * n + i), shift));
    });
    sums[j] += ties - 1;
  }
  for (int64_t j = 0; j < rows; ++j, x += n, y += n) {
    const float sum = std::isfinite(largest[j]) ? sums[j] : math::kNan;
    const Vector shift = Splat(largest[j]);
    const Vector factor = Splat(kLog ? std::log1p(sum) : 1 / sum);
    ForEachVector(n, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.Store(kLog ? hn::Sub(hn::Sub(lanes.Load(x + i), shift), factor)
                       : hn::Mul(lanes.Load(y + i), factor),
                  y + i);
    });
  }
}

template <bool kLog, typename Lanes>
HWY_INLINE void SoftmaxOfColumns(const float* x, const Lines& lines,
                                 Lanes lanes, float* y) {
  const int64_t end = lines.length * lines.stride;
  const Vector shift = FoldColumns<Max>(x, lines, lanes);
  Vector sum = Splat(0);
  Vector ties = Splat(-1);
  for (int64_t i = 0; i < end; i += lines.stride) {
    const Vector shifted = hn::Sub(lanes.Load(x + i), shift);
    const Vector e = math::Exp(shifted);
    lanes.Store(kLog ? shifted : e, y + i);
    sum = hn::Add(sum, kLog ? UnlessLargest(shifted, e) : e);
    if (kLog) ties = hn::Add(ties, OneIfLargest(shifted));
  }
  const Vector factor =
      kLog ? math::Log1p(hn::Add(sum, ties)) : hn::Div(Splat(1), sum);
  for (int64_t i = 0; i < end; i += lines.stride) {
    const Vector v = lanes.Load(y + i);
    lanes.Store(kLog ? hn::Sub(v, factor) : hn::Mul(v, factor), y + i);
  }
}

// Turns short rows into columns, which fill the lanes.
template <bool kLog>
HWY_INLINE void SoftmaxOfShortRows(const float* x, int64_t rows, int64_t n,
                                   float* y) {
  constexpr int64_t kRows = 4 * kLanes;
  HWY_ALIGN float columns[kShortRow * kRows] = {};
  for (int64_t first = 0; first < rows; first += kRows) {
    const int64_t count = std::min(kRows, rows - first);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < count; ++j) {
        columns[i * kRows + j] = x[(first + j) * n + i];
      }
    }
    for (int64_t j = 0; j < count; j += kLanes) {
      SoftmaxOfColumns<kLog>(columns + j, {kLanes, 1, n, kRows}, AllLanes(),
                             columns + j);
    }
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < count; ++j) {
        y[(first + j) * n + i] = columns[i * kRows + j];
      }
    }
  }
}

template <bool kLog>
HWY_FLATTEN void Softmax(const void* in, const Lines& lines, void* out) {
  const float* x = static_cast<const float*>(in);
  float* y = static_cast<float*>(out);
  const int64_t n = lines.length;
  if (lines.stride != 1) {
    ForEachVector(lines.count, [&](int64_t j, auto lanes) HWY_ATTR {
      SoftmaxOfColumns<kLog>(x + j, lines, lanes, y + j);
    });
  } else if (n <= kShortRow) {
    SoftmaxOfShortRows<kLog>(x, lines.count, n, y);
  } else {
    for (int64_t j = 0; j < lines.count; j += RowsAtOnce(n)) {
      SoftmaxOfRows<kLog>(x + j * n, std::min(RowsAtOnce(n), lines.count - j),
                          n, y + j * n);
    }
  }
}

HWY_FLATTEN void Normalize(const void* in, int64_t rows, int64_t n,
                           const Normalization& how, void* out) {
  const float* scale = static_cast<const float*>(how.scale);
  const float* bias = static_cast<const float*>(how.bias);
  const float epsilon = static_cast<float>(how.epsilon);
  const int64_t group = RowsAtOnce(n);
  for (int64_t first = 0; first < rows; first += group) {
    const float* x = static_cast<const float*>(in) + first * n;
    float* y = static_cast<float*>(out) + first * n;
    const int64_t count = std::min(group, rows - first);
    float means[kMostRows] = {};
    float factors[kMostRows];
    for (int64_t j = 0; j < count && how.centers; ++j) {
      means[j] = SumRow(n, [&](int64_t i, auto lanes)
                               HWY_ATTR { return lanes.Load(x + j * n + i); }) /
                 n;
    }
    for (int64_t j = 0; j < count; ++j) {
      const Vector mean = Splat(means[j]);
      const float squares = SumRow(n, [&](int64_t i, auto lanes) HWY_ATTR {
        const Vector centered = hn::Sub(lanes.Load(x + j * n + i), mean);
        return hn::Mul(centered, centered);
      });
      factors[j] = 1 / std::sqrt(squares / n + epsilon);
    }
    for (int64_t j = 0; j < count; ++j, x += n, y += n) {
      const Vector mean = Splat(means[j]);
      const Vector factor = Splat(factors[j]);
      ForEachVector(n, [=](int64_t i, auto lanes) HWY_ATTR {
        Vector v = hn::Mul(hn::Sub(lanes.Load(x + i), mean), factor);
        if (scale) v = hn::Mul(v, lanes.Load(scale + i));
        if (bias) v = hn::Add(v, lanes.Load(bias + i));
        lanes.Store(v, y + i);
      });
    }
  }
}

FloatReductions Reductions() {
  return {FoldAll<Sum>,   FoldAll<Product>, FoldAll<Max>, FoldAll<Min>,
          Softmax<false>, Softmax<true>,    Normalize};
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(Reductions);

FloatReductions FindFloatReductions() {
  return HWY_DYNAMIC_DISPATCH(Reductions)();
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
