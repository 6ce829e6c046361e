#include "graph/ops/image/image.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/ops/image/resize.h"

namespace sluice::ops {
namespace {

absl::StatusOr<int64_t> ScaledDim(int64_t in, float scale, bool nearest) {
  if (in == kUnknownDim) return kUnknownDim;
  const float out = static_cast<float>(in) * scale;
  if (!(out <= kMaxTensorBytes)) {
    return Invalid("a scale of ", scale, " is beyond the limit");
  }
  return static_cast<int64_t>(nearest ? std::round(out) : out);
}

// Gives all axes the one scale that the policy picks.
absl::Status KeepAspect(AspectPolicy policy, absl::Span<ResizedAxis> axes) {
  if (axes.empty()) return absl::OkStatus();
  const bool known = std::ranges::none_of(
      axes, [](const ResizedAxis& a) { return a.in < 0 || a.out < 0; });
  const auto [low, high] = std::ranges::minmax(axes, {}, &ResizedAxis::scale);
  for (ResizedAxis& axis : axes) {
    axis.scale = policy == AspectPolicy::kNotLarger ? low.scale : high.scale;
    ASSIGN_OR_RETURN(axis.out, ScaledDim(known ? axis.in : kUnknownDim,
                                         axis.scale, /*nearest=*/true));
  }
  return absl::OkStatus();
}

// The same for a size that is a formula, where the scale is a small binary
// fraction: then no product is rounded.
Dim ScaledExactly(const Dim& in, float scale) {
  constexpr int64_t kLargestExact = int64_t{1} << 24;
  for (int64_t parts = 1; parts <= 256 && scale < 1024; parts *= 2) {
    const float whole = scale * static_cast<float>(parts);
    if (whole != std::floor(whole)) continue;
    const Dim product = in * static_cast<int64_t>(whole);
    const bool exact = IsLess(product, kLargestExact, true).value_or(false);
    return exact ? FloorQuotient(product, parts) : Dim();
  }
  return {};
}

absl::Status ResizeRule(ShapeContext& c) {
  const auto& attrs = c.attrs<ResizeAttrs>();
  const TensorInfo& x = c.input(0);
  c.output() = x.As(x.dtype);
  if (!x.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto axes, ResizedAxes(attrs, x.shape(), c.value(1)));
  const std::optional<Dims> sizes = c.input(1).Integers();
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& dim = c.output().dims[axes[i].axis];
    if (axes[i].out == kUnknownDim && sizes) {
      const bool stretched = attrs.aspect == AspectPolicy::kStretch &&
                             sizes->size() == axes.size();
      dim = stretched && !Exceeds(0, (*sizes)[i]) ? (*sizes)[i] : Dim();
    } else if (axes[i].out == kUnknownDim && c.value(1)) {
      dim = ScaledExactly(dim, axes[i].scale);
    } else {
      dim = axes[i].out;
    }
  }
  if (attrs.coordinates == Coordinates::kRegion && c.num_inputs() > 2 &&
      !MergeDims(c.input(2).size(), 2 * std::ssize(axes)).ok()) {
    return Invalid("the region is ", c.input(2).ToString(), " for ",
                   axes.size(), " axes");
  }
  return absl::OkStatus();
}

// Passes if `info` may have these dimensions, of which any may be unknown.
absl::Status ExpectDims(const TensorInfo& info, DimsView dims,
                        const char* what) {
  if (!info.ranked || MergeShapes(info.dims, dims, what).ok()) {
    return absl::OkStatus();
  }
  return Invalid(what, " must have shape ", DimsString(dims), ", not ",
                 DimsString(info.dims));
}

absl::Status ExpectImages(const TensorInfo& images) {
  RETURN_IF_ERROR(ExpectRank(images, 4, "the images"));
  if (images.dim(1) == 0 || images.dim(2) == 0) {
    return Invalid("the images have no pixels");
  }
  return absl::OkStatus();
}

// `count` images like `images`, but of the height and width in `size`.
absl::StatusOr<TensorInfo> ImagesOfSize(const TensorInfo& images,
                                        const Dim& count,
                                        const TensorInfo& size) {
  RETURN_IF_ERROR(ExpectImages(images));
  RETURN_IF_ERROR(ExpectDType(images, DType::kFloat32, "the images"));
  RETURN_IF_ERROR(ExpectDims(size, {2}, "the size"));
  ASSIGN_OR_RETURN(const TensorInfo sides, ShapedBy(size, images.dtype));
  if (sides.dim(0) == 0 || sides.dim(1) == 0) {
    return Invalid("the size must be positive");
  }
  return TensorInfo::Of(DType::kFloat32, {count, sides.extent(0),
                                          sides.extent(1), images.extent(3)});
}

absl::Status ScaleAndTranslateRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectDims(c.input(2), {2}, "the scale"));
  RETURN_IF_ERROR(ExpectDims(c.input(3), {2}, "the translation"));
  ASSIGN_OR_RETURN(c.output(),
                   ImagesOfSize(c.input(0), c.input(0).extent(0), c.input(1)));
  return absl::OkStatus();
}

// The number of boxes in input 1, whose batch indices are input 2.
absl::StatusOr<Dim> CountBoxes(const ShapeContext& c) {
  const TensorInfo& boxes = c.input(1);
  RETURN_IF_ERROR(CommonDType(c, 0, 2).status());
  RETURN_IF_ERROR(ExpectDims(boxes, {kUnknownDim, 4}, "the boxes"));
  RETURN_IF_ERROR(ExpectInteger(c.input(2), "the batch indices"));
  RETURN_IF_ERROR(ExpectDims(c.input(2), {boxes.dim(0)}, "the batch indices"));
  return Simpler(boxes.extent(0), c.input(2).extent(0));
}

absl::Status CropAndResizeRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const Dim count, CountBoxes(c));
  ASSIGN_OR_RETURN(c.output(), ImagesOfSize(c.input(0), count, c.input(3)));
  return absl::OkStatus();
}

absl::Status RoiAlignRule(ShapeContext& c) {
  const auto& attrs = c.attrs<RoiAlignAttrs>();
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectImages(x));
  ASSIGN_OR_RETURN(const Dim count, CountBoxes(c));
  const int64_t height = attrs.height;
  const int64_t width = attrs.width;
  if (height < 1 || width < 1) return Invalid("the size must be positive");
  c.output() = TensorInfo::Of(x.dtype, {count, height, width, x.extent(3)});
  return absl::OkStatus();
}

absl::Status GridSampleRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const TensorInfo& grid = c.input(1);
  c.output() = grid.As(x.dtype);
  RETURN_IF_ERROR(ExpectMinRank(x, 3, "the input"));
  RETURN_IF_ERROR(ExpectMinRank(grid, 2, "the grid"));
  if (!grid.ranked) return absl::OkStatus();
  c.output().dims.back() = x.extent(-1);
  if (!x.ranked) return absl::OkStatus();
  if (x.rank() > 5) return Unsupported("sampling in more than 3 dimensions");
  if (ProductOf(DimsView(x.dims).subspan(1, x.rank() - 2)) == 0) {
    return Invalid("the input has no pixels");
  }
  return MergeShapes({grid.dim(0), grid.dim(-1)}, {x.dim(0), x.rank() - 2},
                     "the batch and dimensionality of grid and input")
      .status();
}

absl::Status ExtractPatchesRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const auto& attrs = c.attrs<ExtractPatchesAttrs>();
  const DimSpan window = attrs.window;
  const DimSpan strides = attrs.strides;
  const DimSpan dilations = attrs.dilations;
  const auto sound = [&](DimSpan list) {
    return list.size() == window.size() && list.size() < kMaxRank &&
           std::ranges::all_of(
               list, [](int64_t v) { return v > 0 && v <= INT32_MAX; });
  };
  if (!sound(window) || !sound(strides) || !sound(dilations)) {
    return Invalid("each axis needs a positive window, stride and dilation");
  }
  RETURN_IF_ERROR(
      ExpectRank(x, static_cast<int>(window.size()) + 2, "the input"));
  Dims dims = {x.extent(0)};
  for (int i = 0; i < window.size(); ++i) {
    const int64_t reach = attrs.same ? 0 : (window[i] - 1) * dilations[i];
    dims.push_back(FloorQuotient(
        MaxOf(x.extent(i + 1) - reach + (strides[i] - 1), 0), strides[i]));
  }
  dims.push_back(ProductOf(DimsOf(window)) * x.extent(-1));
  c.output() = TensorInfo::Of(x.dtype, dims);
  return absl::OkStatus();
}

// Boxes and scores, then `limits` integers, and then thresholds.
absl::Status CheckSuppressionInputs(const ShapeContext& c, int limits) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  if (!IsHalf(dtype)) {
    RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kFloat32, "the boxes"));
  }
  for (int i = 2; i < c.num_inputs(); ++i) {
    const bool limit = i < 2 + limits;
    RETURN_IF_ERROR(
        ExpectOneElement(c.input(i), limit ? "a limit" : "a threshold"));
    if (limit) RETURN_IF_ERROR(ExpectInteger(c.input(i), "a limit"));
  }
  return absl::OkStatus();
}

absl::Status SuppressionRule(ShapeContext& c) {
  const auto& attrs = c.attrs<NonMaxSuppressionAttrs>();
  RETURN_IF_ERROR(CheckSuppressionInputs(c, 1));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 1, "the scores"));
  const int64_t n = c.input(1).dim(0);
  RETURN_IF_ERROR(
      ExpectDims(c.input(0), {n, attrs.overlaps ? n : 4}, "the boxes"));
  ASSIGN_OR_RETURN(const Dim limit, SizeIn(c.input(2), "the limit"));
  const Dim length = attrs.pad ? limit : Dim();
  c.output(0) = TensorInfo::Of(DType::kInt32, {length});
  c.output(1) = TensorInfo::Of(c.input(1).dtype, {length});
  c.output(2) = TensorInfo::Of(DType::kInt32, {});
  return absl::OkStatus();
}

absl::Status SuppressionByClassRule(ShapeContext& c) {
  RETURN_IF_ERROR(CheckSuppressionInputs(c, 1));
  const TensorInfo& scores = c.input(1);
  RETURN_IF_ERROR(ExpectRank(scores, 3, "the scores"));
  c.output() = TensorInfo::Of(DType::kInt64, {kUnknownDim, 3});
  return ExpectDims(c.input(0), {scores.dim(0), scores.dim(2), 4}, "the boxes");
}

absl::Status CombinedSuppressionRule(ShapeContext& c) {
  RETURN_IF_ERROR(CheckSuppressionInputs(c, 2));
  const TensorInfo& scores = c.input(1);
  RETURN_IF_ERROR(ExpectRank(scores, 3, "the scores"));
  const Dim batch = scores.extent(0);
  const Dim classes = scores.extent(2);
  RETURN_IF_ERROR(ExpectDims(
      c.input(0),
      {batch, scores.dim(1), c.input(0).dim(2) == 1 ? 1 : classes.number(), 4},
      "the boxes"));
  ASSIGN_OR_RETURN(const Dim per_class, SizeIn(c.input(2), "a limit"));
  ASSIGN_OR_RETURN(Dim length, SizeIn(c.input(3), "a limit"));
  if (c.attrs<CombinedNonMaxSuppressionAttrs>().pad_per_class) {
    length = MinOf(length, per_class * classes);
  }
  c.output(0) = TensorInfo::Of(DType::kFloat32, {batch, length, 4});
  c.output(1) = c.output(2) = TensorInfo::Of(DType::kFloat32, {batch, length});
  c.output(3) = TensorInfo::Of(DType::kInt32, {batch});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<absl::InlinedVector<ResizedAxis, 4>> ResizedAxes(
    const ResizeAttrs& attrs, DimSpan dims, const Tensor* target) {
  const int rank = static_cast<int>(dims.size());
  ASSIGN_OR_RETURN(Shape named, DistinctAxes(attrs.axes, rank));
  if (named.empty()) named = AllAxes(rank);
  absl::InlinedVector<ResizedAxis, 4> axes;
  for (const int64_t axis : named) {
    axes.push_back({static_cast<int>(axis), dims[axis], kUnknownDim, 1});
  }
  if (!target) return axes;
  if (target->size() != axes.size()) {
    return Invalid("the target is ", target->TypeString(), " for ", axes.size(),
                   " axes");
  }
  const bool sizes = IsInteger(target->dtype());
  for (int i = 0; i < axes.size(); ++i) {
    ResizedAxis& a = axes[i];
    if (sizes) {
      a.out = IntAt(*target, i);
      if (a.out < 0 || (a.in == 0 && a.out > 0)) {
        return Invalid("cannot resize axis ", a.axis, " of ", ShapeString(dims),
                       " to ", a.out);
      }
      if (a.in > 0) a.scale = static_cast<float>(a.out) / a.in;
    } else {
      a.scale = static_cast<float>(DoubleAt(*target, i));
      if (!(a.scale > 0)) return Invalid("the scales must be positive");
      ASSIGN_OR_RETURN(a.out, ScaledDim(a.in, a.scale, /*nearest=*/false));
    }
  }
  const auto policy = attrs.aspect;
  if (sizes && policy != AspectPolicy::kStretch) {
    RETURN_IF_ERROR(KeepAspect(policy, absl::MakeSpan(axes)));
  }
  return axes;
}

const OpWith<ResizeAttrs> kResize =
    With<ResizeAttrs>({.name = "Resize",
                       .min_inputs = 2,
                       .max_inputs = 3,
                       .rule = ResizeRule,
                       .traits = Op::kWidensFloat16,
                       .shape_inputs = InputMask(1, 2)});
const OpWith<ScaleAndTranslateAttrs> kScaleAndTranslate =
    With<ScaleAndTranslateAttrs>({.name = "ScaleAndTranslate",
                                  .min_inputs = 4,
                                  .rule = ScaleAndTranslateRule,
                                  .shape_inputs = InputMask(1, 2, 3)});
const OpWith<CropAndResizeAttrs> kCropAndResize =
    With<CropAndResizeAttrs>({.name = "CropAndResize",
                              .min_inputs = 4,
                              .rule = CropAndResizeRule,
                              .shape_inputs = InputMask(3)});
const OpWith<RoiAlignAttrs> kRoiAlign =
    With<RoiAlignAttrs>({.name = "RoiAlign",
                         .min_inputs = 3,
                         .rule = RoiAlignRule,
                         .traits = Op::kWidensFloat16});
const OpWith<GridSampleAttrs> kGridSample =
    With<GridSampleAttrs>({.name = "GridSample",
                           .min_inputs = 2,
                           .rule = GridSampleRule,
                           .traits = Op::kWidensFloat16});
const OpWith<ExtractPatchesAttrs> kExtractPatches =
    With<ExtractPatchesAttrs>({.name = "ExtractPatches",
                               .rule = ExtractPatchesRule,
                               .traits = Op::kTotal});
const OpWith<NonMaxSuppressionAttrs> kNonMaxSuppression =
    With<NonMaxSuppressionAttrs>({.name = "NonMaxSuppression",
                                  .min_inputs = 5,
                                  .max_inputs = 6,
                                  .num_outputs = 3,
                                  .rule = SuppressionRule,
                                  .traits = Op::kWidensFloat16});
const OpWith<NonMaxSuppressionByClassAttrs> kNonMaxSuppressionByClass =
    With<NonMaxSuppressionByClassAttrs>({.name = "NonMaxSuppressionByClass",
                                         .min_inputs = 4,
                                         .max_inputs = 5,
                                         .rule = SuppressionByClassRule,
                                         .traits = Op::kWidensFloat16});
const OpWith<CombinedNonMaxSuppressionAttrs> kCombinedNonMaxSuppression =
    With<CombinedNonMaxSuppressionAttrs>({.name = "CombinedNonMaxSuppression",
                                          .min_inputs = 6,
                                          .num_outputs = 4,
                                          .rule = CombinedSuppressionRule,
                                          .traits = Op::kWidensFloat16,
                                          .shape_inputs = InputMask(2, 3)});

}  // namespace sluice::ops
