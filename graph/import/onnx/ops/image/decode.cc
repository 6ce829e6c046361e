// ImageDecoder.

#include "graph/ops/image/decode.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

// The weights of ITU-R BT.601, in the 16 bits that the reference gives them.
Value Luma(Value rgb) {
  const auto channel = [&](int i) {
    return Cast(Slice(rgb, 2, i, i + 1), DType::kInt32);
  };
  const Value sum = channel(0) * 19595 + channel(1) * 38470 + channel(2) * 7471;
  return Cast(Binary(ops::kShiftRight, sum + 32768, sum.Like(16)),
              DType::kUint8);
}

absl::Status LowerImageDecoder(NodeContext& n) {
  using enum ops::ImageFormat;
  enum PixelFormat { kRgb, kBgr, kGrey };
  const int format = n.Choice("pixel_format", {"RGB", "BGR", "Grayscale"});
  const Value rgb = n.Add(
      ops::kDecodeImage({.formats = {kJpeg, kPng, kGif, kBmp, kWebp, kPnm},
                         .channels = 3,
                         .frames = ops::Frames::kFirst}),
      {n.input(0)});
  if (format == kGrey) return n.Yield(Luma(rgb));
  return n.Yield(format == kBgr ? Binary(ops::kReverse, rgb, n.IntsLiteral({2}))
                                : rgb);
}

}  // namespace

void AddDecodeLowerings(OpTable& table) {
  table.Add("ImageDecoder", LowerImageDecoder);
}

}  // namespace sluice::onnx
