// Reading image files that lie in memory.

#ifndef GRAPH_OPS_IMAGE_DECODE_H_
#define GRAPH_OPS_IMAGE_DECODE_H_

#include <cstdint>
#include <vector>

#include "graph/op.h"

namespace sluice::ops {

// In one file, counting all the frames that are wanted. A file past this is
// refused by its header.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 27;

enum class ImageFormat { kJpeg, kPng, kGif, kBmp, kWebp, kPnm };

// What becomes of an animation's frames, and whether they have an axis.
enum class Frames {
  kSingle,         // [h,w,c]; an animation is an error
  kFirst,          // [h,w,c]
  kAll,            // [frames,h,w,c]
  kAllIfAnimated,  // kAll for the formats that can animate, else kSingle
};

struct JpegOptions {
  int64_t ratio = 1;     // shrinks the image: 1, 2, 4 or 8
  bool smooth = true;    // interpolate the chroma, rather than repeat it
  bool fast = false;     // the less exact inverse DCT
  bool recover = false;  // go on past damage
  // Damage after this part of the rows makes the rest black, and is no error.
  float least_fraction = 1;
};

// (file, [window]) -> its pixels, channels last. The file is one string or a
// vector of uint8, and its first bytes tell its format. The window, for a JPEG
// only, is the (top, left, height, width) of the part to decode.
struct DecodeImageAttrs {
  std::vector<ImageFormat> formats;  // any other is an error
  int64_t channels = 0;  // grey 1, RGB 3, RGBA 4, or 0 for the file's own
  DType dtype = DType::kUint8;  // or uint16, or float32 in [0, 1]
  Frames frames = Frames::kSingle;
  JpegOptions jpeg;
  // Reads as TensorFlow does: a BMP's bytes without its palette or masks, and a
  // PNG that has no alpha as opaque in its own number of bits.
  bool literal = false;
};
extern const OpWith<DecodeImageAttrs> kDecodeImage;

// (one string) -> int64 (height, width, components), from a JPEG's header.
extern const Op kJpegShape;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_IMAGE_DECODE_H_
