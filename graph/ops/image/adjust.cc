#include "graph/ops/image/adjust.h"

#include "graph/attrs_box.h"
#include "graph/ops/dims.h"
#include "graph/ops/dtype_sets.h"

namespace sluice::ops {
namespace {

absl::Status ColorRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectOneOf(x.dtype, kFloats));
  if (x.rank() == 0 || !MergeDims(x.dim(-1), 3).ok()) {
    return Invalid("the images must have 3 channels");
  }
  if (c.num_inputs() > 1) {
    RETURN_IF_ERROR(ExpectOneOf(c.input(1).dtype, kFloats));
    RETURN_IF_ERROR(ExpectRank(c.input(1), 0, "the amount"));
  }
  c.output() = x.Type();
  return absl::OkStatus();
}

absl::Status CheckTransforms(const TensorInfo& transforms, int64_t images) {
  RETURN_IF_ERROR(ExpectDType(transforms, DType::kFloat32, "the transforms"));
  RETURN_IF_ERROR(ExpectRank(transforms, 2, "the transforms"));
  const int64_t count = transforms.dim(0);
  if ((count != 1 && !MergeDims(count, images).ok()) ||
      !MergeDims(transforms.dim(1), 8).ok()) {
    return Invalid("there must be 8 numbers for all images, or for each");
  }
  return absl::OkStatus();
}

absl::Status ProjectRule(ShapeContext& c) {
  const TensorInfo& images = c.input(0);
  if (images.dtype != DType::kInt64 || c.attrs<ProjectAttrs>().bilinear) {
    RETURN_IF_ERROR(ExpectOneOf(images.dtype, kFloats));
  }
  RETURN_IF_ERROR(ExpectRank(images, 4, "the images"));
  RETURN_IF_ERROR(CheckTransforms(c.input(1), images.dim(0)));
  RETURN_IF_ERROR(ExpectOneOf(c.input(3).dtype,
                              IsInteger(images.dtype) ? kIntegers : kFloats));
  RETURN_IF_ERROR(ExpectRank(c.input(3), 0, "the fill value"));
  ASSIGN_OR_RETURN(const TensorInfo sides, ShapedBy(c.input(2), images.dtype));
  if ((sides.ranked && sides.rank() != 2) || sides.dim(0) == 0 ||
      sides.dim(1) == 0) {
    return Invalid("the size must be two positive numbers");
  }
  c.output() = TensorInfo::Of(
      images.dtype,
      {images.extent(0), sides.extent(0), sides.extent(1), images.extent(3)});
  return absl::OkStatus();
}

constexpr Op ColorOp(const char* name, int inputs) {
  return {.name = name,
          .min_inputs = inputs,
          .rule = ColorRule,
          .traits = Op::kTotal | Op::kWidensFloat16};
}

}  // namespace

const Op kRgbToHsv = ColorOp("RgbToHsv", 1);
const Op kHsvToRgb = ColorOp("HsvToRgb", 1);
const Op kShiftHue = ColorOp("ShiftHue", 2);
const Op kScaleSaturation = ColorOp("ScaleSaturation", 2);
const OpWith<ProjectAttrs> kProject =
    With<ProjectAttrs>({.name = "Project",
                        .min_inputs = 4,
                        .rule = ProjectRule,
                        .traits = Op::kTotal | Op::kWidensFloat16,
                        .shape_inputs = InputMask(2)});

}  // namespace sluice::ops
