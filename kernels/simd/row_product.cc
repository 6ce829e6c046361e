#include "kernels/simd/row_product.h"

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/row_product.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

// Prefetches some Runs evenly over a number of steps.
class Fetcher {
 public:
  Fetcher(const Runs& runs, int64_t steps)
      : runs_(runs),
        lines_(runs.count * CeilDiv(runs.length, kLineFloats)),
        steps_(steps) {}

  HWY_INLINE void Step() {
    for (owed_ += lines_; owed_ > 0; owed_ -= steps_) {
      __builtin_prefetch(runs_.first + start_ + at_, 0, 2);
      at_ += kLineFloats;
      if (at_ >= runs_.length) at_ = 0, start_ += runs_.stride;
    }
  }

 private:
  static constexpr int64_t kLineFloats = 16;

  const Runs runs_;
  const int64_t lines_;
  const int64_t steps_;
  int64_t owed_ = 0;  // in lines, times `steps_`
  int64_t start_ = 0;
  int64_t at_ = 0;
};

HWY_INLINE void Finish(const RowProductArgs& args, int64_t column, Vector sum) {
  const Vector sums[] = {sum};
  FinishPixels(sums, 1, args.epilogue, column,
               FirstLanes(args.layout.columns - column), args.c, column, 0);
}

// Adds up kVectors of each dense row of B, the last of which has `last` lanes.
template <int kVectors>
HWY_INLINE void SumVectors(const RowProductArgs& args, int64_t column,
                           FirstLanes last) {
  const WeightLayout layout = args.layout;
  Vector sums[kVectors];
  SLUICE_UNROLL for (Vector& sum : sums) sum = hn::Zero(Floats());
  Fetcher fetcher(column == 0 ? args.ahead : Runs(), layout.depth);
  for (int64_t k = 0; k < layout.depth; ++k) {
    fetcher.Step();
    const float* row = args.b + k * layout.depth_stride + column;
    const Vector x = hn::Set(Floats(), args.a[k]);
    SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(x, LoadColumns<kVectors>(row, v, last), sums[v]);
    }
  }
  SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
    Finish(args, column + v * kLanes, sums[v]);
  }
}

// Takes kVectors at a time from `column` on, then fewer.
template <int kVectors>
void SumRows(const RowProductArgs& args, int64_t column) {
  const int64_t columns = args.layout.columns;
  for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes) {
    SumVectors<kVectors>(args, column, FirstLanes(kLanes));
  }
  if constexpr (kVectors > 1) {
    SumRows<kVectors / 2>(args, column);
  } else if (column < columns) {
    SumVectors<1>(args, column, FirstLanes(columns - column));
  }
}

// Several at once, as each sum waits for its last multiply-add.
template <int kColumns>
HWY_INLINE void Dots(const RowProductArgs& args, int64_t column, float* dots,
                     Fetcher& fetcher) {
  const Floats d;
  const int64_t depth = args.layout.depth;
  const int64_t stride = args.layout.column_stride;
  const float* b = args.b + column * stride;
  Vector sums[kColumns];
  SLUICE_UNROLL for (Vector& sum : sums) sum = hn::Zero(d);
  const auto add = [&](int64_t k, FirstLanes lanes) HWY_ATTR {
    const Vector x = lanes.Load(args.a + k);
    SLUICE_UNROLL for (int j = 0; j < kColumns; ++j) {
      sums[j] = hn::MulAdd(x, lanes.Load(b + j * stride + k), sums[j]);
    }
  };
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    if (kColumns > 1) fetcher.Step();
    add(k, FirstLanes(kLanes));
  }
  if (k < depth) add(k, FirstLanes(depth - k));
  SLUICE_UNROLL for (int j = 0; j < kColumns; ++j) {
    dots[j] = hn::GetLane(hn::SumOfLanes(d, sums[j]));
  }
}

void DotColumns(const RowProductArgs& args) {
  // Enough that the first are stored by the time that they are read again.
  constexpr int64_t kAtOnce = 32;
  Fetcher fetcher(args.ahead, args.layout.columns / kWideSums *
                                  (args.layout.depth / kLanes));
  for (int64_t left = 0; left < args.layout.columns; left += kAtOnce) {
    const int64_t count = std::min(kAtOnce, args.layout.columns - left);
    HWY_ALIGN float dots[kAtOnce] = {};
    int64_t j = 0;
    for (; j + kWideSums <= count; j += kWideSums) {
      Dots<kWideSums>(args, left + j, dots + j, fetcher);
    }
    for (; j < count; ++j) Dots<1>(args, left + j, dots + j, fetcher);
    for (j = 0; j < count; j += kLanes)
      Finish(args, left + j, hn::Load(Floats(), dots + j));
  }
}

void MultiplyRow(const RowProductArgs& args) {
  if (args.layout.depth_stride == 1) {
    DotColumns(args);
  } else {
    SumRows<kWideSums>(args, 0);
  }
  if (RunsAfterStore(args.epilogue.activation)) {
    Activate(args.epilogue.activation, args.c, 1, args.layout.columns, 0);
  }
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(MultiplyRow);

void RowProduct(const RowProductArgs& args) {
  HWY_DYNAMIC_DISPATCH(MultiplyRow)(args);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
