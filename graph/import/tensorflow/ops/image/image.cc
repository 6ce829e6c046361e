// The ops that resample images and select boxes.

#include "graph/ops/image/image.h"

#include <limits>
#include <utility>

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

using ops::Coordinates;
using ops::Interpolation;
using ops::ResampleFilter;

// The inputs, with the images as float32, which these ops always give.
Outputs WithFloatImages(const NodeContext& c) {
  Outputs inputs = c.inputs();
  if (!inputs.empty() && c.dtype(0) != DType::kFloat32) {
    inputs[0] = c.Add(ops::kCast, {inputs[0]}, {{"dtype", DType::kFloat32}});
  }
  return inputs;
}

absl::Status LowerResize(NodeContext& c, Interpolation interpolation) {
  const bool corners = c.Bool("align_corners");
  const bool half_pixel = c.Bool("half_pixel_centers");
  const bool nearest = interpolation == Interpolation::kNearest;
  if (corners && half_pixel) {
    return Invalid("align_corners and half_pixel_centers exclude each other");
  }
  const Coordinates coordinates = corners       ? Coordinates::kAlignCorners
                                  : !half_pixel ? Coordinates::kAsymmetric
                                  : nearest ? Coordinates::kHalfPixelUnshifted
                                            : Coordinates::kHalfPixel;
  Attrs attrs{{"axes", Shape{1, 2}},
              {"interpolation", interpolation},
              {"coordinates", coordinates},
              {"rounding", corners ? ops::NearestRounding::kHalfUp
                                   : ops::NearestRounding::kFloor},
              {"step_by_ratio", true}};
  if (interpolation == Interpolation::kCubic) {
    attrs.Set({"cubic_a", half_pixel ? -0.5 : -0.75});
    attrs.Set({"cubic_steps", 1024});
    attrs.Set({"exclude_outside", half_pixel});
  }
  return c.Emit(ops::kResize, nearest ? c.inputs() : WithFloatImages(c), attrs);
}

Lowering Resizing(Interpolation interpolation) {
  return [=](NodeContext& c) { return LowerResize(c, interpolation); };
}

absl::Status LowerScaleAndTranslate(NodeContext& c) {
  static constexpr std::pair<const char*, ResampleFilter> kFilters[] = {
      {"box", ResampleFilter::kBox},
      {"triangle", ResampleFilter::kTriangle},
      {"keyscubic", ResampleFilter::kKeysCubic},
      {"mitchellcubic", ResampleFilter::kMitchellCubic},
      {"gaussian", ResampleFilter::kGaussian},
      {"lanczos1", ResampleFilter::kLanczos1},
      {"lanczos3", ResampleFilter::kLanczos3},
      {"lanczos5", ResampleFilter::kLanczos5}};
  const std::string kernel = c.String("kernel_type", "lanczos3");
  for (const auto& [name, filter] : kFilters) {
    if (kernel != name) continue;
    return c.Emit(
        ops::kScaleAndTranslate, WithFloatImages(c),
        {{"filter", filter}, {"antialias", c.Bool("antialias", true)}});
  }
  return Invalid("there is no kernel type '", kernel, "'");
}

absl::Status LowerCropAndResize(NodeContext& c) {
  return c.Emit(ops::kCropAndResize, WithFloatImages(c),
                {{"interpolation",
                  c.Choice("method", {"bilinear", "nearest"}) == "nearest"
                      ? Interpolation::kNearest
                      : Interpolation::kLinear},
                 {"extrapolation", c.Float("extrapolation_value")}});
}

absl::Status LowerExtractPatches(NodeContext& c) {
  for (const char* name : {"ksizes", "strides", "rates"}) {
    const absl::Span<const int64_t> all = c.Ints(name);
    if (!all.empty() && (all.front() != 1 || all.back() != 1)) {
      return Unsupported(name, " over the batch or the channels");
    }
  }
  const auto spatial = [&](const char* name) {
    const absl::Span<const int64_t> all = c.Ints(name);
    return all.size() > 2 ? Shape(all.begin() + 1, all.end() - 1) : Shape();
  };
  const Shape window = spatial("ksizes");
  const bool same = c.Choice("padding", {"VALID", "SAME"}) == "SAME";
  return c.Emit(ops::kExtractPatches, c.inputs(),
                {{"window", window},
                 {"strides", spatial("strides")},
                 {"dilations",
                  c.Has("rates") ? spatial("rates") : Shape(window.size(), 1)},
                 {"same", same},
                 {"centered", same && c.op() == "ExtractVolumePatches"}});
}

// `ports` are the outputs of our op that this version has.
Lowering Suppressing(std::vector<int> ports) {
  return [ports = std::move(ports)](NodeContext& c) {
    Outputs inputs = c.inputs();
    if (inputs.size() == 3) {
      inputs.push_back(
          c.builder().Scalar(DType::kFloat32, c.Float("iou_threshold", 0.5)));
    }
    if (inputs.size() == 4) {
      inputs.push_back(c.builder().Scalar(
          DType::kFloat32, std::numeric_limits<float>::lowest()));
    }
    const Output node = c.Add(ops::kNonMaxSuppression, inputs,
                              {{"pad", c.Bool("pad_to_max_output_size")},
                               {"overlaps", c.op().ends_with("Overlaps")}});
    Outputs outputs;
    for (const int port : ports) outputs.push_back(node.WithPort(port));
    return c.SetOutputs(outputs);
  };
}

absl::Status LowerCombinedSuppression(NodeContext& c) {
  return c.Emit(ops::kCombinedNonMaxSuppression, c.inputs(),
                {{"pad_per_class", c.Bool("pad_per_class")},
                 {"clip", c.Bool("clip_boxes", true)}});
}

}  // namespace

void AddImageLowerings(LoweringTable& table) {
  table.Add("ResizeNearestNeighbor", Resizing(Interpolation::kNearest));
  table.Add("ResizeBilinear", Resizing(Interpolation::kLinear));
  table.Add("ResizeBicubic", Resizing(Interpolation::kCubic));
  table.Add("ResizeArea", Resizing(Interpolation::kArea));
  table.Add("ScaleAndTranslate", LowerScaleAndTranslate);
  table.Add("CropAndResize", LowerCropAndResize);
  table.Add("ExtractImagePatches", LowerExtractPatches);
  table.Add("ExtractVolumePatches", LowerExtractPatches);

  for (const std::string version : {"", "V2", "V3", "WithOverlaps"}) {
    table.Add("NonMaxSuppression" + version, Suppressing({0}));
  }
  table.Add("NonMaxSuppressionV4", Suppressing({0, 2}),
            "selected_indices valid_outputs");
  table.Add("NonMaxSuppressionV5", Suppressing({0, 1, 2}),
            "selected_indices selected_scores valid_outputs");
  table.Add("CombinedNonMaxSuppression", LowerCombinedSuppression,
            "nmsed_boxes nmsed_scores nmsed_classes valid_detections");
}

}  // namespace sluice::tensorflow
