// Resampling and box selection. Images are channels last. The conventions of
// graph/ops/array/array.h hold here too.

#ifndef GRAPH_OPS_IMAGE_IMAGE_H_
#define GRAPH_OPS_IMAGE_IMAGE_H_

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
// ends, as fractions. Attrs, with enums defaulting to their first value:
//   axes, by default all
//   interpolation, coordinates, rounding, aspect
//   cubic_a = -0.75
//   cubic_steps = 0: if set, cubic offsets are rounded to 1 / cubic_steps
//   exclude_outside: drop taps outside x, rather than repeat its edge
//   antialias: widen the filter when shrinking
//   extrapolation = 0: the value outside x, for Coordinates::kRegion
//   truncate: round integers towards zero, rather than to the nearest
//   step_by_ratio: multiply by float(n) / m rather than divide by s, which
//     rounds differently
extern const Op kResize;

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
// then moved; zero where it does not reach. Attrs: filter, antialias.
extern const Op kScaleAndTranslate;

// (float32[n,h,w,c], boxes[k,4], batch indices[k], size[2]) -> [k,size...,c].
// A box is (y1, x1, y2, x2) in fractions of the image. Attrs: interpolation,
// nearest or linear; extrapolation = 0.
extern const Op kCropAndResize;

// (x[n,h,w,c], boxes[k,4], batch indices[k]) -> [k,height,width,c]. A box is
// (x1, y1, x2, y2) in pixels once multiplied by `scale`. Attrs: height = 1;
// width = 1; scale = 1; samples = 0, for each cell and axis, where 0 adapts to
// the box; max, rather than the mean; half_pixel, to shift boxes by -0.5.
extern const Op kRoiAlign;

enum class GridPadding { kZeros, kBorder, kReflection };
// (x[n,space...,c], grid[n,points...,d]) -> [n,points...,c], for d spatial
// axes. A point is in [-1, 1], last axis first. Attrs: interpolation, padding,
// align_corners.
extern const Op kGridSample;

// (x[n,space...,c]) -> [n,positions...,window elements * c]. Attrs: window,
// strides, dilations, each with a value per spatial axis; same, to pad with
// zeros so that there are ceil(size / stride) positions; centered, to share
// between both ends what the patches do not reach.
extern const Op kExtractPatches;

// Non-maximum suppression. Boxes are float32 (y1, x1, y2, x2), with either pair
// of opposite corners. Limits and thresholds have one element. A box needs a
// score above the score threshold, and yields to a better one that it overlaps
// by more than the overlap threshold.

// (boxes[n,4], scores[n], limit, overlap threshold, score threshold, [sigma])
// -> (int32 indices, their scores, int32 count). A sigma above 0 decays the
// scores of overlapping boxes. Attrs: pad, to give `limit` results; overlaps,
// if input 0 is the [n,n] matrix of overlaps.
extern const Op kNonMaxSuppression;

// (boxes[b,n,4], scores[b,classes,n], limit per class, overlap threshold,
// [score threshold]) -> int64[k,3] rows of (batch, class, box). Attr: centers,
// if boxes are (x, y, width, height).
extern const Op kNonMaxSuppressionByClass;

// (boxes[b,n,1 or classes,4], scores[b,n,classes], limit per class, total
// limit, overlap threshold, score threshold) -> (boxes[b,k,4], scores[b,k],
// float32 classes[b,k], int32 counts[b]), the best of all classes, padded to k
// = the total limit. Attrs: pad_per_class, to cap k at classes * limit per
// class; clip, to clamp the boxes to [0, 1].
extern const Op kCombinedNonMaxSuppression;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_IMAGE_IMAGE_H_
