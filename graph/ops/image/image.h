// Resampling and box selection. Images are channels last. The conventions of
// graph/ops/array/array.h hold here too.

#ifndef GRAPH_OPS_IMAGE_IMAGE_H_
#define GRAPH_OPS_IMAGE_IMAGE_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

enum class Interpolation { kNearest, kLinear, kCubic, kArea };

// Where output position i lies in an input of n elements, for an output of m
// elements and a scale s (m / n, unless scales are given).
enum class Coordinates {
  kHalfPixel,           // (i + 0.5) / s - 0.5
  kHalfPixelSymmetric,  // the same, centred where n * s is not whole
  kHalfPixelOrZero,     // the same, but 0 if m is 1
  kHalfPixelUnshifted,  // (i + 0.5) / s
  kAsymmetric,          // i / s
  kAlignCorners,        // i * (n - 1) / (m - 1)
  kRegion,              // corners aligned with those of the region
};

enum class NearestRounding { kHalfDown, kHalfUp, kFloor, kCeil };

// Whether sizes are met exactly, or are bounds on a result of one scale.
enum class AspectPolicy { kStretch, kNotLarger, kNotSmaller };

// (x, target[n], [region[2n]]) -> x resampled along n axes. An integer target
// holds sizes and a float one scales. The region holds all starts and then all
// ends, as fractions.
struct ResizeAttrs {
  Shape axes;  // all, if empty
  Interpolation interpolation = Interpolation::kNearest;
  Coordinates coordinates = Coordinates::kHalfPixel;
  NearestRounding rounding = NearestRounding::kHalfDown;
  AspectPolicy aspect = AspectPolicy::kStretch;
  double cubic_a = -0.75;
  // Unless 0, cubic offsets are rounded to 1 / cubic_steps.
  int64_t cubic_steps = 0;
  // Drop taps outside x, rather than repeat its edge.
  bool exclude_outside = false;
  bool antialias = false;    // widen the filter when shrinking
  double extrapolation = 0;  // the value outside x, for Coordinates::kRegion
  // Round integers towards zero, rather than to the nearest.
  bool truncate = false;
  // Multiply by float(n) / m rather than divide by s, which rounds differently.
  bool step_by_ratio = false;
};
extern const OpWith<ResizeAttrs> kResize;

enum class ResampleFilter {
  kBox,
  kTriangle,
  kKeysCubic,
  kMitchellCubic,
  kGaussian,
  kLanczos1,
  kLanczos3,
  kLanczos5,
};
// (float32[n,h,w,c], size[2], scale[2], translation[2]) -> the image scaled and
// then moved; zero where it does not reach.
struct ScaleAndTranslateAttrs {
  ResampleFilter filter = ResampleFilter::kBox;
  bool antialias = false;
};
extern const OpWith<ScaleAndTranslateAttrs> kScaleAndTranslate;

// (float32[n,h,w,c], boxes[k,4], batch indices[k], size[2]) -> [k,size...,c].
// A box is (y1, x1, y2, x2) in fractions of the image.
struct CropAndResizeAttrs {
  Interpolation interpolation = Interpolation::kNearest;  // or kLinear
  double extrapolation = 0;
};
extern const OpWith<CropAndResizeAttrs> kCropAndResize;

// (x[n,h,w,c], boxes[k,4], batch indices[k]) -> [k,height,width,c]. A box is
// (x1, y1, x2, y2) in pixels once multiplied by `scale`.
struct RoiAlignAttrs {
  int64_t height = 1;
  int64_t width = 1;
  double scale = 1;
  int64_t samples = 0;      // for each cell and axis; 0 adapts to the box
  bool max = false;         // rather than the mean
  bool half_pixel = false;  // shift boxes by -0.5
};
extern const OpWith<RoiAlignAttrs> kRoiAlign;

enum class GridPadding { kZeros, kBorder, kReflection };
// (x[n,space...,c], grid[n,points...,d]) -> [n,points...,c], for d spatial
// axes. A point is in [-1, 1], last axis first.
struct GridSampleAttrs {
  Interpolation interpolation = Interpolation::kNearest;
  GridPadding padding = GridPadding::kZeros;
  bool align_corners = false;
};
extern const OpWith<GridSampleAttrs> kGridSample;

// (x[n,space...,c]) -> [n,positions...,window elements * c].
struct ExtractPatchesAttrs {
  // Each has a value for each spatial axis.
  Shape window;
  Shape strides;
  Shape dilations;
  // Pad with zeros, so that there are ceil(size / stride) positions.
  bool same = false;
  // Share between both ends what the patches do not reach.
  bool centered = false;
};
extern const OpWith<ExtractPatchesAttrs> kExtractPatches;

// Non-maximum suppression. Boxes are float32 (y1, x1, y2, x2), with either pair
// of opposite corners. Limits and thresholds have one element. A box needs a
// score above the score threshold, and yields to a better one that it overlaps
// by more than the overlap threshold.

// (boxes[n,4], scores[n], limit, overlap threshold, score threshold, [sigma])
// -> (int32 indices, their scores, int32 count). A sigma above 0 decays the
// scores of overlapping boxes.
struct NonMaxSuppressionAttrs {
  bool pad = false;       // give `limit` results
  bool overlaps = false;  // input 0 is the [n,n] matrix of overlaps
};
extern const OpWith<NonMaxSuppressionAttrs> kNonMaxSuppression;

// (boxes[b,n,4], scores[b,classes,n], limit per class, overlap threshold,
// [score threshold]) -> int64[k,3] rows of (batch, class, box).
struct NonMaxSuppressionByClassAttrs {
  bool centers = false;  // boxes are (x, y, width, height)
};
extern const OpWith<NonMaxSuppressionByClassAttrs> kNonMaxSuppressionByClass;

// (boxes[b,n,1 or classes,4], scores[b,n,classes], limit per class, total
// limit, overlap threshold, score threshold) -> (boxes[b,k,4], scores[b,k],
// float32 classes[b,k], int32 counts[b]), the best of all classes, padded to k
// = the total limit.
struct CombinedNonMaxSuppressionAttrs {
  bool pad_per_class = false;  // cap k at classes * limit per class
  bool clip = false;           // clamp the boxes to [0, 1]
};
extern const OpWith<CombinedNonMaxSuppressionAttrs> kCombinedNonMaxSuppression;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_IMAGE_IMAGE_H_
