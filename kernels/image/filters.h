// The weights with which one axis is resampled.

#ifndef KERNELS_IMAGE_FILTERS_H_
#define KERNELS_IMAGE_FILTERS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/ops/image/image.h"
#include "graph/ops/image/resize.h"

namespace sluice::image {

// Output i is the weighted sum of taps [first[i], first[i + 1]). One that has
// no taps lies outside the input.
struct AxisFilter {
  struct Tap {
    int64_t index;
    float weight;
  };

  int64_t out() const { return static_cast<int64_t>(first.size()) - 1; }

  int axis;
  int64_t in;
  std::vector<int64_t> first = {0};
  std::vector<Tap> taps;
};

// The part of an axis that Coordinates::kRegion shows, in fractions.
struct Region {
  float start = 0;
  float end = 1;
};

// For a Resize with these attrs.
absl::StatusOr<AxisFilter> ResizeFilter(const ops::ResizeAttrs& attrs,
                                        const ops::ResizedAxis& axis,
                                        Region region);

// For a ScaleAndTranslate with these attrs.
absl::StatusOr<AxisFilter> TranslatingFilter(
    const ops::ScaleAndTranslateAttrs& attrs, const ops::ResizedAxis& axis,
    float translation);

// Keys' cubic kernel with parameter `a`, at a distance that is not negative.
template <typename T>
T CubicWeight(T x, T a) {
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

}  // namespace sluice::image

#endif  // KERNELS_IMAGE_FILTERS_H_
