// The ops that change an image's colours or warp it.

#include "graph/ops/image/adjust.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerContrast(NodeContext& n) {
  const Value x = Cast(n.input(0), DType::kFloat32);
  const Value factor = Unary(ops::kExpectShape({.shape = {}}), n.input(1));
  const Value mean =
      Binary(ops::kReduceMean({.keep_dims = true}), x, n.IntsLiteral({-3, -2}));
  return n.Yield(Cast((x - mean) * factor + mean, n.dtype(0)));
}

absl::Status LowerProjective(NodeContext& n) {
  n.String("interpolation");  // it has no default
  const ops::ProjectAttrs attrs{
      .bilinear = n.Choice("interpolation", {"NEAREST", "BILINEAR"}) == 1,
      .outside = static_cast<ops::Outside>(
          n.Choice("fill_mode", {"CONSTANT", "REFLECT", "WRAP", "NEAREST"}))};
  const DType dtype = n.dtype(0);
  const DType wide = attrs.bilinear ? DType::kFloat64 : DType::kInt64;
  const DType exact = !IsInteger(dtype)      ? dtype
                      : DTypeSize(dtype) < 4 ? DType::kFloat32
                                             : wide;
  const Value fill =
      n.has_input(3) ? RoundTo(n.input(3), dtype) : n.Scalar(dtype, 0);
  const Value warped = n.Add(
      ops::kProject(attrs),
      {Cast(n.input(0), exact), n.input(1), n.input(2), Cast(fill, exact)});
  return n.Yield(Cast(warped, dtype));
}

}  // namespace

void AddAdjustLowerings(LoweringTable& table) {
  table.Add("RGBToHSV", Direct(ops::kRgbToHsv));
  table.Add("HSVToRGB", Direct(ops::kHsvToRgb));
  table.Add("AdjustHue", Direct(ops::kShiftHue));
  table.Add("AdjustSaturation", Direct(ops::kScaleSaturation));
  table.Add("AdjustContrastv2", LowerContrast);
  table.Add("ImageProjectiveTransformV2", LowerProjective);
  table.Add("ImageProjectiveTransformV3", LowerProjective);
}

}  // namespace sluice::tensorflow
