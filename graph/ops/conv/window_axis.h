// One spatial axis of a sliding window, once the input's size is known.

#ifndef GRAPH_OPS_CONV_WINDOW_AXIS_H_
#define GRAPH_OPS_CONV_WINDOW_AXIS_H_

#include <algorithm>
#include <array>
#include <cstdint>

namespace sluice {

// Tap `t` of the window at output position `o` reads input position
// `Start(o) + t * dilation`, which is padding unless it is in [0, input).
struct WindowAxis {
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t size() const { return end - begin; }
  };

  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t Start(int64_t o) const { return o * stride - pad_before; }
  int64_t Span() const { return (taps - 1) * dilation + 1; }

  // The taps of the window at `o` that read a position in [low, high).
  Range TapsWithin(int64_t o, int64_t low, int64_t high) const {
    const int64_t start = Start(o);
    Range within = {0, taps};
    if (start < low) within.begin = (low - start + dilation - 1) / dilation;
    if (start + Span() > high) {
      within.end = (high - start + dilation - 1) / dilation;
    }
    within.end = std::max(within.begin, within.end);
    return within;
  }
  Range TapsInside(int64_t o) const { return TapsWithin(o, 0, input); }

  // The output positions at which `tap` reads a position in [low, high).
  Range OutputsWithin(int64_t tap, int64_t low, int64_t high) const {
    const auto first_at = [&](int64_t position) {
      const int64_t distance = position + pad_before - tap * dilation;
      return std::clamp<int64_t>((distance + stride - 1) / stride, 0, output);
    };
    return {first_at(low), first_at(high)};
  }
  Range OutputsInside(int64_t tap) const {
    return OutputsWithin(tap, 0, input);
  }
};

// Depth, height and width. Windows of fewer dimensions use the last axes.
using Window = std::array<WindowAxis, 3>;

}  // namespace sluice

#endif  // GRAPH_OPS_CONV_WINDOW_AXIS_H_
