// Changing the colours of an image, and warping it.

#ifndef GRAPH_OPS_IMAGE_ADJUST_H_
#define GRAPH_OPS_IMAGE_ADJUST_H_

#include "graph/op.h"

namespace sluice::ops {

// (float [..., 3]) -> the same colours in the other model. Hue and saturation
// are in [0, 1].
extern const Op kRgbToHsv;
extern const Op kHsvToRgb;

// (float RGB [..., 3], a float scalar) -> RGB. The scalar is added to the hue,
// or multiplies the saturation, which stays in [0, 1].
extern const Op kShiftHue;
extern const Op kScaleSaturation;

// What lies outside an image.
enum class Outside { kFill, kReflect, kWrap, kNearest };

// (float images[n,h,w,c], float32 transforms[n or 1,8], size[2], a fill value
// like the images) -> [n,size...,c]. For the transform (a, b, c, d, e, f, g, h)
// the pixel (x, y) comes from ((ax + by + c) / k, (dx + ey + f) / k), where
// k = gx + hy + 1. The images may also be int64, unless `bilinear`.
struct ProjectAttrs {
  bool bilinear = false;  // in float32; otherwise the nearest pixel
  Outside outside = Outside::kFill;
};
extern const OpWith<ProjectAttrs> kProject;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_IMAGE_ADJUST_H_
