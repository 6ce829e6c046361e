// The ops that read image files. Most take more formats than their names say.

#include "graph/ops/image/decode.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {
namespace {

using ops::Frames;
using enum ops::ImageFormat;

ops::DecodeImageAttrs Reading(int64_t channels, Frames frames) {
  return {.formats = {kJpeg, kPng, kGif, kWebp},
          .channels = channels,
          .frames = frames,
          .jpeg = {.fast = true},
          .literal = true};
}

absl::Status Decode(NodeContext& n, const ops::DecodeImageAttrs& attrs) {
  if (attrs.dtype == DType::kUnknown) return n.UnsupportedType("dtype");
  return n.Yield(n.Add(ops::kDecodeImage(attrs), n.inputs()));
}

absl::Status LowerJpeg(NodeContext& n) {
  auto attrs = Reading(n.Int("channels", 0), Frames::kSingle);
  if (n.op() == "DecodeAndCropJpeg") attrs.formats = {kJpeg};
  attrs.jpeg = {
      .ratio = n.Int("ratio", 1),
      .smooth = n.Bool("fancy_upscaling", true),
      .fast = n.Choice("dct_method", {"INTEGER_FAST", "INTEGER_ACCURATE"}) == 0,
      .recover = n.Bool("try_recover_truncated", false),
      .least_fraction = n.Float("acceptable_fraction", 1)};
  return Decode(n, attrs);
}

absl::Status LowerWithDType(NodeContext& n, Frames frames) {
  auto attrs = Reading(n.Int("channels", 0), frames);
  attrs.dtype = n.Type("dtype", DType::kUint8);
  if (n.op() == "DecodeImage") attrs.formats.push_back(kBmp);
  return Decode(n, attrs);
}

absl::Status LowerImage(NodeContext& n) {
  const bool expand = n.Bool("expand_animations", true);
  return LowerWithDType(n, expand ? Frames::kAllIfAnimated : Frames::kFirst);
}

absl::Status LowerBmp(NodeContext& n) {
  auto attrs = Reading(n.Int("channels", 0), Frames::kSingle);
  attrs.formats = {kBmp, kWebp};
  return Decode(n, attrs);
}

absl::Status LowerJpegShape(NodeContext& n) {
  return n.Yield(Cast(n.Add(ops::kJpegShape, n.inputs()),
                      n.Type("output_type", DType::kInt32)));
}

}  // namespace

void AddDecodeLowerings(LoweringTable& table) {
  table.Add("DecodeJpeg", LowerJpeg);
  table.Add("DecodeAndCropJpeg", LowerJpeg);
  table.Add("DecodePng",
            [](NodeContext& n) { return LowerWithDType(n, Frames::kSingle); });
  table.Add("DecodeWebP",
            [](NodeContext& n) { return LowerWithDType(n, Frames::kAll); });
  table.Add("DecodeGif",
            [](NodeContext& n) { return Decode(n, Reading(3, Frames::kAll)); });
  table.Add("DecodeBmp", LowerBmp);
  table.Add("DecodeImage", LowerImage);
  table.Add("ExtractJpegShape", LowerJpegShape);
}

}  // namespace sluice::tensorflow
