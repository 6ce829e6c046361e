// Resampling and box selection. Where the position of a choice serves as an
// enum, the choices are listed in the order of graph/ops/image/image.h.

#include "graph/ops/image/image.h"

#include <algorithm>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/conv/window.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

ops::Interpolation ResizeMode(NodeContext& n) {
  if (n.String("mode", "") == "bilinear") return ops::Interpolation::kLinear;
  return static_cast<ops::Interpolation>(
      n.Choice("mode", {"nearest", "linear", "cubic"}));
}

bool MayShrink(Value scales) {
  return scales.constant() == nullptr ||
         std::ranges::any_of(scales.constant()->values<float>(),
                             [](float scale) { return scale < 1; });
}

Value UpsampleScales(NodeContext& n) {
  if (n.Has("scales")) {
    return n.Literal(Tensor::Vector(n.FloatsOrNone("scales")));
  }
  if (n.opset() >= 7) return n.input(1);
  const float scales[] = {1, 1, n.Float("height_scale"),
                          n.Float("width_scale")};
  return n.Literal(Tensor::Vector(absl::MakeConstSpan(scales)));
}

// Upsample, and Resize in opset 10.
absl::Status LowerUpsample(NodeContext& n) {
  const Value scales = UpsampleScales(n);
  const ops::Interpolation mode = ResizeMode(n);
  const auto resize = [&](Value x, Value by, ops::NearestRounding rounding) {
    return Binary(ops::kResize({.interpolation = mode,
                                .coordinates = ops::Coordinates::kAsymmetric,
                                .rounding = rounding,
                                .truncate = true}),
                  x, by);
  };
  using enum ops::NearestRounding;
  if (n.opset() < 10 || mode != ops::Interpolation::kNearest ||
      !MayShrink(scales)) {
    return n.Yield(resize(n.input(0), scales, kFloor));
  }
  // Positions round up along the axes that shrink, and down along the others.
  const Value shrunk =
      resize(n.input(0), Binary(ops::kMinimum, scales, scales.Like(1)), kCeil);
  return n.Yield(
      resize(shrunk, Binary(ops::kMaximum, scales, scales.Like(1)), kFloor));
}

absl::Status LowerResize(NodeContext& n) {
  if (n.opset() < 11) return LowerUpsample(n);
  const auto coordinates = static_cast<ops::Coordinates>(
      n.Choice("coordinate_transformation_mode",
               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                "tf_half_pixel_for_nn", "asymmetric", "align_corners",
                "tf_crop_and_resize"}));
  // Only one mode has a region, and beside sizes the scales are empty.
  n.IgnoreInput(1);
  n.IgnoreInput(2);
  const bool has_sizes = n.has_input(3) && n.input(3).info().size() != 0;
  Outputs inputs = {n.input(0), n.input(has_sizes ? 3 : 2)};
  if (coordinates == ops::Coordinates::kRegion) inputs.push_back(n.input(1));
  const auto rounding = static_cast<ops::NearestRounding>(
      n.Choice("nearest_mode",
               {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  const auto aspect = static_cast<ops::AspectPolicy>(n.Choice(
      "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  const absl::Span<const int64_t> axes = n.IntsOrNone("axes");
  const bool antialias = n.Bool("antialias", false);
  const ops::ResizeAttrs attrs = {
      .axes = Shape(axes.begin(), axes.end()),
      .interpolation = ResizeMode(n),
      .coordinates = coordinates,
      .rounding = rounding,
      .aspect = aspect,
      .cubic_a = n.Float("cubic_coeff_a", -0.75F),
      .exclude_outside = n.Bool("exclude_outside", false),
      .antialias = antialias,
      .extrapolation = n.Float("extrapolation_value", 0),
      .truncate = !antialias};  // as ONNX Runtime does
  return n.Yield(n.Add(ops::kResize(attrs), inputs));
}

absl::Status LowerGridSample(NodeContext& n) {
  using enum ops::Interpolation;
  constexpr ops::Interpolation kModes[] = {kLinear, kLinear, kNearest, kCubic,
                                           kCubic};
  const int mode =
      n.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const auto padding = static_cast<ops::GridPadding>(
      n.Choice("padding_mode", {"zeros", "border", "reflection"}));
  const Value x = n.input(0);
  const int rank = std::max(x.rank(), n.input(1).rank());
  const Value y = Binary(
      ops::kGridSample({.interpolation = kModes[mode],
                        .padding = padding,
                        .align_corners = n.Bool("align_corners", false)}),
      ToChannelsLast(x, rank), Cast(n.input(1), x.dtype()));
  return n.Yield(ToChannelsFirst(y, rank));
}

// `size` evenly spread positions in [-1, 1]. Aligned with both corners, a
// single one is 1, as in ONNX Runtime.
Value GridPositions(Value size, DType dtype, bool align_corners) {
  const Value twice = Cast(Iota(size), dtype) * 2;
  const Value count = Cast(size, dtype);
  if (!align_corners) return (twice + 1) / count - 1;
  return Select(Binary(ops::kEqual, count, count.Like(1)), count,
                twice / (count - 1) - 1);
}

absl::Status LowerAffineGrid(NodeContext& n) {
  const Value theta = n.input(0);
  const Value size = n.input(1);
  const int64_t axes = std::max(theta.info().dim(1), size.info().dim(0) - 2);
  if (axes != 2 && axes != 3) {
    return Unsupported("theta ", theta.info().ToString(),
                       ", which is not known to be for 2 or 3 dimensions");
  }
  const Value space = Slice(size, 0, 2, kToEnd);
  const Value ones = Fill(space, theta.Like(1));
  Outputs coordinates;  // x first
  for (int64_t axis = -1; axis >= -axes; --axis) {
    const Value positions = GridPositions(Pick(space, axis), theta.dtype(),
                                          n.Bool("align_corners", false));
    coordinates.push_back(ones * AlongAxis(positions, ones, axis));
  }
  coordinates.push_back(ones);
  const Value points =
      Reshape(n.Add(ops::kStack({.axis = -1}), coordinates), {-1, axes + 1});
  const Value moved =
      Binary(ops::kMatMul({.transpose_b = true}), points, theta);
  return n.Yield(
      Reshape(moved, Concat({DimAt(theta, 0), space, n.IntsLiteral({axes})})));
}

// Samples the image at every shifted tap, and multiplies by the filters.
absl::Status LowerDeformConv(NodeContext& n) {
  const Value x = n.input(0);
  const Value filter = n.input(1);
  if (const int rank = ImageRank(x, filter); rank >= 0 && rank != 4) {
    return Unsupported("images of rank ", rank);
  }
  const auto attribute = [&](const char* name, size_t i, double fallback) {
    const absl::Span<const int64_t> values = n.IntsOrNone(name);
    return i < values.size() ? static_cast<double>(values[i]) : fallback;
  };
  // The channels that share their offsets become an image of their own.
  const Value images = DimAt(x, 0) * n.IntLiteral(n.Int("offset_group", 1));
  const Value rest = n.IntsLiteral({-1});
  const Value positions = ShapeOf(n.input(2), 2);
  const Value offsets = Reshape(
      n.input(2),
      Concat({images, ShapeOf(filter, 2), n.IntsLiteral({2}), positions}));
  // As [image, tap row, tap column, row, column], in GridSample's range.
  const auto coordinate = [&](int axis) {
    const Value shifts = Pick(offsets, axis, 3);
    const auto steps = [&](Value count, const char* name, int along) {
      return AlongAxis(Cast(Iota(count), x.dtype()) * attribute(name, axis, 1),
                       shifts, along);
    };
    const Value pixels = steps(DimAt(filter, 2 + axis), "dilations", axis - 4) +
                         steps(Pick(positions, axis), "strides", axis - 2) -
                         attribute("pads", axis, 0) + shifts;
    return (pixels * 2 + 1) / Cast(DimAt(x, 2 + axis), x.dtype()) - 1;
  };
  const Value points =
      n.Add(ops::kStack({.axis = -1}), {coordinate(1), coordinate(0)});
  const Value taps =
      Concat({images, DimAt(filter, 2) * DimAt(filter, 3), rest});
  Value samples = Binary(
      ops::kGridSample({.interpolation = ops::Interpolation::kLinear}),
      ToChannelsLast(Reshape(x, Concat({images, rest, ShapeOf(x, 2)})), 4),
      Reshape(points, Concat({taps, n.IntsLiteral({2})})));
  if (n.has_input(4)) {
    samples = samples * ExpandDims(Reshape(n.input(4), taps), {3});
  }

  const Value groups = n.IntsLiteral({n.Int("group", 1)});
  const Value rows =
      Reshape(filter, Concat({groups, DimAt(filter, 0) / groups, rest}));
  const Value columns =
      Reshape(ToChannelsFirst(samples, 4),
              Concat({DimAt(x, 0), groups, DimAt(rows, 2), rest}));
  const Value y = Reshape(Binary(ops::kMatMul, rows, columns),
                          Concat({DimAt(x, 0), DimAt(filter, 0), positions}));
  return n.Yield(n.has_input(3) ? y + AlongAxis(n.input(3), y, -3) : y);
}

absl::Status LowerRoiAlign(NodeContext& n) {
  const bool half_pixel =
      n.opset() >= 16 && n.Choice("coordinate_transformation_mode",
                                  {"half_pixel", "output_half_pixel"}) == 0;
  const Value y =
      n.Add(ops::kRoiAlign({.height = n.Int("output_height", 1),
                            .width = n.Int("output_width", 1),
                            .scale = n.Float("spatial_scale", 1),
                            .samples = n.Int("sampling_ratio", 0),
                            .max = n.Choice("mode", {"avg", "max"}) == 1,
                            .half_pixel = half_pixel}),
            {ToChannelsLast(n.input(0), 4), n.input(1), n.input(2)});
  return n.Yield(ToChannelsFirst(y, 4));
}

absl::Status LowerNonMaxSuppression(NodeContext& n) {
  Outputs inputs = {n.input(0), n.input(1),
                    n.has_input(2) ? n.input(2) : n.IntLiteral(0),
                    n.has_input(3) ? n.input(3) : n.Scalar(DType::kFloat32, 0)};
  if (n.has_input(4)) inputs.push_back(n.input(4));
  return n.Yield(n.Add(ops::kNonMaxSuppressionByClass(
                           {.centers = n.Bool("center_point_box", false)}),
                       inputs));
}

}  // namespace

void AddImageLowerings(OpTable& table) {
  table.Add("AffineGrid", LowerAffineGrid);
  table.Add("DeformConv", LowerDeformConv);
  table.Add("GridSample", LowerGridSample);
  table.Add("NonMaxSuppression", LowerNonMaxSuppression);
  table.Add("Resize", LowerResize);
  table.Add("RoiAlign", LowerRoiAlign);
  table.Add("Upsample", LowerUpsample);
  table.Add("com.microsoft.GridSample", LowerGridSample);
}

}  // namespace sluice::onnx
