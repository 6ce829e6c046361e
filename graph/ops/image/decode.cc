#include "graph/ops/image/decode.h"

#include "graph/attrs_box.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

absl::Status ExpectFile(const TensorInfo& file) {
  if (file.dtype == DType::kUnknown) return absl::OkStatus();
  if (file.dtype == DType::kUint8) return ExpectRank(file, 1, "the image file");
  RETURN_IF_ERROR(ExpectDType(file, DType::kString, "the image file"));
  return ExpectRank(file, 0, "the image file");
}

absl::Status CheckAttrs(const DecodeImageAttrs& attrs) {
  if (attrs.channels < 0 || attrs.channels == 2 || attrs.channels > 4) {
    return Invalid("channels must be 0, 1, 3 or 4, not ", attrs.channels);
  }
  const int64_t ratio = attrs.jpeg.ratio;
  if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8) {
    return Invalid("ratio must be 1, 2, 4 or 8, not ", ratio);
  }
  if (attrs.dtype != DType::kUint8 && attrs.dtype != DType::kUint16 &&
      attrs.dtype != DType::kFloat32) {
    return Invalid("dtype must be uint8, uint16 or float32, not ",
                   NameOf(attrs.dtype));
  }
  return absl::OkStatus();
}

absl::Status DecodeImageRule(ShapeContext& c) {
  const auto& attrs = c.attrs<DecodeImageAttrs>();
  RETURN_IF_ERROR(CheckAttrs(attrs));
  RETURN_IF_ERROR(ExpectFile(c.input(0)));
  if (c.num_inputs() > 1) {
    const TensorInfo& window = c.input(1);
    RETURN_IF_ERROR(ExpectInteger(window, "the crop window"));
    RETURN_IF_ERROR(ExpectRank(window, 1, "the crop window"));
    if (!MergeDims(window.dim(0), 4).ok()) {
      return Invalid("the crop window must have 4 elements");
    }
  }
  TensorInfo& image = c.output();
  if (attrs.frames == Frames::kAllIfAnimated) {
    image = TensorInfo::Unranked(attrs.dtype);
    return absl::OkStatus();
  }
  image = TensorInfo::Ranked(attrs.dtype, attrs.frames == Frames::kAll ? 4 : 3);
  if (attrs.channels > 0) image.dims.back() = attrs.channels;
  return absl::OkStatus();
}

absl::Status JpegShapeRule(ShapeContext& c) {
  c.output() = TensorInfo::Of(DType::kInt64, Shape{3});
  return ExpectFile(c.input(0));
}

}  // namespace

const OpWith<DecodeImageAttrs> kDecodeImage = With<DecodeImageAttrs>(
    {.name = "DecodeImage", .max_inputs = 2, .rule = DecodeImageRule});
const Op kJpegShape{.name = "JpegShape", .rule = JpegShapeRule};

}  // namespace sluice::ops
