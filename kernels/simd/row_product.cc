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

HWY_INLINE void Finish(const RowProductArgs& args, int64_t column, Vector sum) {
  const Vector sums[] = {sum};
  FinishPixels(sums, 1, args.epilogue, column,
               FirstLanes(args.layout.columns - column), args.c, column, 0);
}

// Adds up dense rows of B, kVectors at a time from `column` on, then fewer.
template <int kVectors>
void SumRows(const RowProductArgs& args, int64_t column) {
  const WeightLayout layout = args.layout;
  for (; column + (kVectors - 1) * kLanes < layout.columns;
       column += kVectors * kLanes) {
    const FirstLanes last(layout.columns - column - (kVectors - 1) * kLanes);
    Vector sums[kVectors];
    SLUICE_UNROLL for (Vector& sum : sums) sum = hn::Zero(Floats());
    for (int64_t k = 0; k < layout.depth; ++k) {
      const float* row = args.b + k * layout.depth_stride + column;
      const Vector x = hn::Set(Floats(), args.a[k]);
      SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(x, LoadColumns<kVectors>(row, v, last), sums[v]);
      }
    }
    for (int v = 0; v < kVectors; ++v)
      Finish(args, column + v * kLanes, sums[v]);
  }
  if constexpr (kVectors > 1) SumRows<kVectors / 2>(args, column);
}

// The sums of neighbouring columns are independent, so they overlap in time.
HWY_INLINE float Dot(const float* a, const float* b, int64_t depth) {
  const Floats d;
  Vector sum = hn::Zero(d);
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    sum = hn::MulAdd(hn::LoadU(d, a + k), hn::LoadU(d, b + k), sum);
  }
  if (k < depth) {
    const FirstLanes rest(depth - k);
    sum = hn::MulAdd(rest.Load(a + k), rest.Load(b + k), sum);
  }
  return hn::GetLane(hn::SumOfLanes(d, sum));
}

void DotColumns(const RowProductArgs& args) {
  const WeightLayout layout = args.layout;
  for (int64_t column = 0; column < layout.columns; column += kLanes) {
    HWY_ALIGN float dots[kLanes] = {};
    for (int64_t j = 0; j < std::min(kLanes, layout.columns - column); ++j) {
      dots[j] = Dot(args.a, args.b + (column + j) * layout.column_stride,
                    layout.depth);
    }
    Finish(args, column, hn::Load(Floats(), dots));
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
