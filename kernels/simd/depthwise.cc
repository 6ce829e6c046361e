#include "kernels/simd/depthwise.h"

#include <algorithm>
#include <cstdint>

#include "kernels/simd/ceil_div.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/depthwise.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

// Pixels of a row that are summed together. Most networks' images are a
// multiple of seven wide, and AVX2 has just the registers for it.
constexpr int kPixels = 7;

// The input rows that one output row reads, without those in the padding.
struct Rows {
  // Where the row after the one at `at` starts in the input.
  int64_t After(int64_t at) const {
    return at + stride - (at + stride < ring_size ? 0 : ring_size);
  }

  const float* filter;
  int64_t count;
  int64_t first;
  int64_t stride;
  int64_t ring_size;
  int64_t output_at;
  // Between the pixels that are summed together. Windows that are dilated share
  // their inputs with those one dilation away.
  int64_t spacing;
};

// Gives each of the channels from `channel` on input `k` of its group.
template <int kGroup>
class GroupInput {
 public:
  HWY_INLINE GroupInput(int64_t channel, int k)
      : offset_(kGroup < kLanes ? k : k - channel % kGroup) {}

  HWY_INLINE Vector Load(const float* from, FirstLanes lanes) const {
    const Floats d;
    if constexpr (kGroup == 1) {
      return lanes.Load(from);
    } else if constexpr (kGroup >= kLanes) {
      return hn::Set(d, from[offset_]);
    } else {
      const hn::RebindToSigned<Floats> ints;
      const auto firsts = hn::And(hn::Iota(ints, 0), hn::Set(ints, -kGroup));
      return hn::TableLookupLanes(
          lanes.Load(from),
          hn::IndicesFromVec(d, hn::Add(firsts, hn::Set(ints, offset_))));
    }
  }

 private:
  int offset_;
};

// Loads each input once for all the windows that hold it. Unless kAtEdge, only
// half a window may lie in the padding on either side. Returns the channel at
// which it stopped.
template <int kGroup, int kTaps, int kStride, bool kAtEdge>
HWY_INLINE int64_t SumAdjacent(const DepthwiseArgs& args, const Rows& rows,
                               int64_t x, int64_t count,
                               int64_t first_channel) {
  constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
  const int64_t channels = args.channels;
  const int64_t start = args.x.Start(x);
  const int64_t step = rows.spacing * channels;
  const auto width = static_cast<uint64_t>(args.x.input);
  const int64_t end =
      channels -
      (FirstLanes::kIsFree ? 0 : (channels - first_channel) % kLanes);
  for (int64_t c = first_channel; c < end; c += kLanes) {
    const FirstLanes lanes(FirstLanes::kIsFree ? channels - c : kLanes);
    Vector sums[kPixels];
    SLUICE_UNROLL for (Vector& sum : sums) sum = hn::Zero(Floats());
    const float* filter = rows.filter + c;
    int64_t row = rows.first;
    for (int64_t r = 0; r < rows.count; ++r, row = rows.After(row)) {
      for (int k = 0; k < kGroup; ++k, filter += kTaps * channels) {
        const GroupInput<kGroup> input(c, k);
        Vector weights[kTaps];
        SLUICE_UNROLL for (int t = 0; t < kTaps; ++t) {
          weights[t] = lanes.Load(filter + t * channels);
        }
        int64_t at = row + start * channels + c;
        SLUICE_UNROLL for (int j = 0; j < kColumns; ++j, at += step) {
          const bool checked =
              kAtEdge || j < kTaps / 2 || j >= kColumns - kTaps / 2;
          if (checked &&
              static_cast<uint64_t>(start + j * rows.spacing) >= width)
            continue;
          const Vector value = input.Load(args.input + at, lanes);
          SLUICE_UNROLL for (int p = 0; p < kPixels; ++p) {
            const int t = j - p * kStride;
            if (t < 0 || t >= kTaps) continue;
            sums[p] = hn::MulAdd(value, weights[t], sums[p]);
          }
        }
      }
    }
    FinishPixels(sums, kAtEdge ? count : kPixels, args.epilogue, c, lanes,
                 args.output, rows.output_at + x * channels + c, step);
  }
  return end;
}

template <int kGroup>
void SumAnyWindows(const DepthwiseArgs& args, const Rows& rows, int64_t x,
                   int64_t count, int64_t first_channel) {
  const int64_t channels = args.channels;
  const WindowAxis axis = args.x;
  const auto width = static_cast<uint64_t>(axis.input);
  for (int64_t c = first_channel; c < channels; c += kLanes) {
    const FirstLanes lanes(channels - c);
    Vector sums[kPixels];
    SLUICE_UNROLL for (Vector& sum : sums) sum = hn::Zero(Floats());
    const float* filter = rows.filter + c;
    int64_t row = rows.first;
    for (int64_t r = 0; r < rows.count; ++r, row = rows.After(row)) {
      const float* pixels = args.input + row + c;
      for (int k = 0; k < kGroup; ++k) {
        const GroupInput<kGroup> input(c, k);
        for (int64_t t = 0; t < axis.taps; ++t, filter += channels) {
          const Vector weight = lanes.Load(filter);
          int64_t column = axis.Start(x) + t * axis.dilation;
          SLUICE_UNROLL for (int p = 0; p < kPixels;
                             ++p, column += axis.stride * rows.spacing) {
            if (static_cast<uint64_t>(column) >= width) continue;
            sums[p] = hn::MulAdd(input.Load(pixels + column * channels, lanes),
                                 weight, sums[p]);
          }
        }
      }
    }
    FinishPixels(sums, count, args.epilogue, c, lanes, args.output,
                 rows.output_at + x * channels + c, rows.spacing * channels);
  }
}

template <int kGroup, int kTaps, int kStride>
int64_t SumCommonWindows(const DepthwiseArgs& args, const Rows& rows, int64_t x,
                         int64_t count, int64_t first_channel) {
  const int64_t half = kTaps / 2 * rows.spacing;
  const bool inside =
      count == kPixels && args.x.Start(x) + half >= 0 &&
      args.x.Start(x + (kPixels - 1) * rows.spacing) + half < args.x.input;
  return inside ? SumAdjacent<kGroup, kTaps, kStride, false>(
                      args, rows, x, count, first_channel)
                : SumAdjacent<kGroup, kTaps, kStride, true>(
                      args, rows, x, count, first_channel);
}

using CommonSum = int64_t (*)(const DepthwiseArgs&, const Rows&, int64_t,
                              int64_t, int64_t);

template <int kGroup, int kTaps>
CommonSum ByStride(const WindowAxis& x) {
  return x.stride == 1 ? SumCommonWindows<kGroup, kTaps, 1>
                       : SumCommonWindows<kGroup, kTaps, 2>;
}

template <int kGroup>
CommonSum FindCommonSum(const WindowAxis& x) {
  if (x.stride > (x.dilation > 1 ? 1 : 2)) return nullptr;
  if (x.taps == 3) return ByStride<kGroup, 3>(x);
  if (kGroup > 1) return nullptr;
  if (x.taps == 5) return ByStride<1, 5>(x);
  return x.taps == 7 && x.stride == 1 ? SumCommonWindows<1, 7, 1> : nullptr;
}

template <int kGroup>
void SumPixels(const DepthwiseArgs& args, const Rows& rows, CommonSum common,
               int64_t x, int64_t count) {
  const int64_t channels = args.channels;
  int64_t done = common == nullptr ? 0 : common(args, rows, x, count, 0);
  // A ragged last vector may overlap the one before and compute its channels
  // again, unless that has overwritten their residual.
  if (0 < done && done < channels && args.epilogue.residual != args.output) {
    done = common(args, rows, x, count, channels - kLanes);
  }
  if (done < channels) SumAnyWindows<kGroup>(args, rows, x, count, done);
}

template <int kGroup>
void ConvolveGroups(const DepthwiseArgs& args, int64_t row, int64_t x_begin,
                    int64_t x_end) {
  const int64_t channels = args.channels;
  const int64_t y = row % args.y.output;
  const WindowAxis::Range taps = args.y.TapsInside(y);
  const int64_t row_size = args.x.input * channels;
  Rows rows = {.filter = args.filter,
               .count = taps.size(),
               .ring_size = args.input_rows == INT64_MAX
                                ? INT64_MAX
                                : args.input_rows * row_size,
               .output_at = row % args.output_rows * args.x.output * channels};
  if (rows.count > 0) {
    const int64_t first = row / args.y.output * args.y.input + args.y.Start(y) +
                          taps.begin * args.y.dilation;
    rows.first = first % args.input_rows * row_size;
    rows.filter += taps.begin * kGroup * args.x.taps * channels;
    rows.stride = rows.count > 1 ? args.y.dilation * row_size : 0;
  }
  const CommonSum common = FindCommonSum<kGroup>(args.x);
  rows.spacing = common == nullptr ? 1 : args.x.dilation;
  for (int64_t first = x_begin; first < x_end;
       first += kPixels * rows.spacing) {
    const int64_t end = std::min(first + kPixels * rows.spacing, x_end);
    for (int64_t x = first; x < std::min(first + rows.spacing, end); ++x) {
      SumPixels<kGroup>(
          args, rows, common, x,
          rows.spacing == 1 ? end - x : CeilDiv(end - x, rows.spacing));
    }
    if (RunsAfterStore(args.epilogue.activation)) {
      Activate(args.epilogue.activation,
               args.output + rows.output_at + first * channels, 1,
               (end - first) * channels, 0);
    }
  }
}

void ConvolveRow(const DepthwiseArgs& args, int64_t row, int64_t x_begin,
                 int64_t x_end) {
  const auto convolve = args.group == 1   ? ConvolveGroups<1>
                        : args.group == 4 ? ConvolveGroups<4>
                                          : ConvolveGroups<8>;
  convolve(args, row, x_begin, x_end);
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(ConvolveRow);

void DepthwiseRow(const DepthwiseArgs& args, int64_t row, int64_t x_begin,
                  int64_t x_end) {
  HWY_DYNAMIC_DISPATCH(ConvolveRow)(args, row, x_begin, x_end);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
