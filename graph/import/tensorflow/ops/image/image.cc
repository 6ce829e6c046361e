// The ops that resample images and select boxes.

#include "graph/ops/image/image.h"

#include <limits>
#include <utility>

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {
namespace {

using ops::Coordinates;
using ops::Interpolation;
using ops::ResampleFilter;

// The inputs, with the images as float32, which these ops always give.
Outputs WithFloatImages(NodeContext& n) {
  Outputs inputs = n.inputs();
  if (!inputs.empty()) inputs[0] = Cast(n.input(0), DType::kFloat32);
  return inputs;
}

absl::Status LowerResize(NodeContext& n, Interpolation interpolation) {
  const bool corners = n.Bool("align_corners", false);
  const bool half_pixel = n.Bool("half_pixel_centers", false);
  const bool nearest = interpolation == Interpolation::kNearest;
  if (corners && half_pixel) {
    return Invalid("align_corners and half_pixel_centers exclude each other");
  }
  const Coordinates coordinates = corners       ? Coordinates::kAlignCorners
                                  : !half_pixel ? Coordinates::kAsymmetric
                                  : nearest ? Coordinates::kHalfPixelUnshifted
                                            : Coordinates::kHalfPixel;
  ops::ResizeAttrs attrs{.axes = {1, 2},
                         .interpolation = interpolation,
                         .coordinates = coordinates,
                         .rounding = corners ? ops::NearestRounding::kHalfUp
                                             : ops::NearestRounding::kFloor,
                         .step_by_ratio = true};
  if (interpolation == Interpolation::kCubic) {
    attrs.cubic_a = half_pixel ? -0.5 : -0.75;
    attrs.cubic_steps = 1024;
    attrs.exclude_outside = half_pixel;
  }
  return n.Yield(
      n.Add(ops::kResize(attrs), nearest ? n.inputs() : WithFloatImages(n)));
}

Lowering Resizing(Interpolation interpolation) {
  return [=](NodeContext& n) { return LowerResize(n, interpolation); };
}

absl::Status LowerScaleAndTranslate(NodeContext& n) {
  static constexpr std::pair<const char*, ResampleFilter> kFilters[] = {
      {"box", ResampleFilter::kBox},
      {"triangle", ResampleFilter::kTriangle},
      {"keyscubic", ResampleFilter::kKeysCubic},
      {"mitchellcubic", ResampleFilter::kMitchellCubic},
      {"gaussian", ResampleFilter::kGaussian},
      {"lanczos1", ResampleFilter::kLanczos1},
      {"lanczos3", ResampleFilter::kLanczos3},
      {"lanczos5", ResampleFilter::kLanczos5}};
  const std::string kernel = n.String("kernel_type", "lanczos3");
  for (const auto& [name, filter] : kFilters) {
    if (kernel != name) continue;
    return n.Yield(
        n.Add(ops::kScaleAndTranslate(
                  {.filter = filter, .antialias = n.Bool("antialias", true)}),
              WithFloatImages(n)));
  }
  return Invalid("there is no kernel type '", kernel, "'");
}

absl::Status LowerCropAndResize(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kCropAndResize(
          {.interpolation = n.Choice("method", {"bilinear", "nearest"}) == 1
                                ? Interpolation::kNearest
                                : Interpolation::kLinear,
           .extrapolation = n.Float("extrapolation_value", 0)}),
      WithFloatImages(n)));
}

absl::Status LowerExtractPatches(NodeContext& n) {
  for (const char* name : {"ksizes", "strides", "rates"}) {
    const absl::Span<const int64_t> all = n.IntsOrNone(name);
    if (!all.empty() && (all.front() != 1 || all.back() != 1)) {
      return Unsupported(name, " over the batch or the channels");
    }
  }
  const auto spatial = [&](const char* name) {
    const absl::Span<const int64_t> all = n.Ints(name);
    return all.size() > 2 ? Shape(all.begin() + 1, all.end() - 1) : Shape();
  };
  const Shape window = spatial("ksizes");
  const std::string padding = n.String("padding");
  const bool same = padding == "SAME";
  if (!same && padding != "VALID") {
    return Unsupported("padding '", padding, "'");
  }
  const bool volume = n.op() == "ExtractVolumePatches";
  return n.Yield(n.Add(
      ops::kExtractPatches(
          {.window = window,
           .strides = spatial("strides"),
           .dilations = volume ? Shape(window.size(), 1) : spatial("rates"),
           .same = same,
           .centered = same && volume}),
      n.inputs()));
}

// `ports` are the outputs of our op that this version has.
Lowering Suppressing(std::vector<int> ports) {
  return [ports = std::move(ports)](NodeContext& n) {
    Outputs inputs = n.inputs();
    if (inputs.size() == 3) {
      inputs.push_back(
          n.Scalar(DType::kFloat32, n.Float("iou_threshold", 0.5)));
    }
    if (inputs.size() == 4) {
      inputs.push_back(
          n.Scalar(DType::kFloat32, std::numeric_limits<float>::lowest()));
    }
    const Value node = n.Add(
        ops::kNonMaxSuppression({.pad = n.Bool("pad_to_max_output_size", false),
                                 .overlaps = n.op().ends_with("Overlaps")}),
        inputs);
    Outputs outputs;
    for (const int port : ports) outputs.push_back(node.WithPort(port));
    return n.Yield(outputs);
  };
}

absl::Status LowerCombinedSuppression(NodeContext& n) {
  return n.YieldAll(n.Add(ops::kCombinedNonMaxSuppression(
                              {.pad_per_class = n.Bool("pad_per_class", false),
                               .clip = n.Bool("clip_boxes", true)}),
                          n.inputs()));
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
