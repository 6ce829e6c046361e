#include "graph/ops/conv/conv.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

bool Known(int64_t dim) { return dim != kUnknownDim; }

int64_t Product(int64_t a, int64_t b) {
  return Known(a) && Known(b) ? a * b : kUnknownDim;
}

// A filter's geometry, with `in_channels` those of one group. Only a depthwise
// filter tells its groups.
absl::StatusOr<WindowGeometry> ReadFilter(const ConvAttrs& attrs,
                                          const TensorInfo& image,
                                          const TensorInfo& filter) {
  const int rank = image.ranked ? image.rank() : filter.rank();
  ASSIGN_OR_RETURN(WindowGeometry geometry,
                   ReadWindowAttrs(attrs.window, rank));
  RETURN_IF_ERROR(ExpectRank(filter, rank, "the filter"));
  geometry.groups = kUnknownDim;
  int position = 0;
  switch (attrs.filter_layout) {
    case FilterLayout::kSpatialInOut:
      geometry.in_channels = filter.dim(-2);
      geometry.out_channels = filter.dim(-1);
      break;
    case FilterLayout::kOutInSpatial:
      geometry.out_channels = filter.dim(0);
      geometry.in_channels = filter.dim(1);
      position = 2;
      break;
    case FilterLayout::kDepthwise:
      geometry.groups = filter.dim(-2);
      geometry.in_channels = 1;
      geometry.out_channels = Product(filter.dim(-2), filter.dim(-1));
      break;
    default:
      return Invalid("the filter layout is unknown");
  }
  for (WindowAxis& axis : geometry.used_axes()) {
    axis.taps = filter.dim(position++);
    if (axis.taps == 0 || axis.taps > kMaxWindowValue) {
      return Invalid("a filter cannot be ", axis.taps, " wide");
    }
  }
  if (attrs.groups) {
    const int64_t groups = *attrs.groups;
    if (groups < 1 || groups > kMaxWindowValue) {
      return Invalid("there cannot be ", groups, " groups");
    }
    ASSIGN_OR_RETURN(geometry.groups, MergeDims(geometry.groups, groups));
  }
  return geometry;
}

// Turns ReadFilter's channels of one group into those of all, of which the
// image is known to have `channels`.
absl::Status FindGroups(int64_t channels, WindowGeometry& geometry) {
  const int64_t per_group = geometry.in_channels;
  if (!Known(geometry.groups) && Known(channels) && Known(per_group)) {
    geometry.groups =
        per_group == 0 ? 1 : std::max<int64_t>(channels / per_group, 1);
  }
  const int64_t expected = Product(per_group, geometry.groups);
  if (Known(channels) && Known(expected) && channels != expected) {
    return Invalid("the filter takes ", expected,
                   " channels, but the image has ", channels);
  }
  geometry.in_channels = std::max(channels, expected);
  if (geometry.groups > 0 && Known(geometry.out_channels) &&
      geometry.out_channels % geometry.groups != 0) {
    return Invalid("cannot divide ", geometry.out_channels, " filters into ",
                   geometry.groups, " groups");
  }
  return absl::OkStatus();
}

// The shape that a ConvTranspose's `sizes` ask for.
absl::StatusOr<TensorInfo> RequestedShape(const TensorInfo& sizes, int rank) {
  RETURN_IF_ERROR(ExpectInteger(sizes, "the sizes"));
  RETURN_IF_ERROR(ExpectRank(sizes, 1, "the sizes"));
  TensorInfo shape = TensorInfo::Ranked(DType::kUnknown, rank);
  if (!sizes.value) return shape;
  ASSIGN_OR_RETURN(const Shape dims, IntsOf(*sizes.value));
  if ((dims.size() != rank && dims.size() != rank - 2) ||
      NumElements(dims) < 0) {
    return Invalid("an image of rank ", rank, " cannot have the sizes ",
                   ShapeString(dims));
  }
  std::ranges::copy(dims, shape.dims.begin() + (dims.size() != rank));
  return shape;
}

// Finds the padding, and the input unless it is `given`, from the output.
absl::Status SlideBack(const ConvTransposeAttrs& attrs, int64_t extra,
                       bool given, WindowAxis& axis) {
  if (!Known(axis.output) || !Known(axis.taps)) return absl::OkStatus();
  const auto padding = attrs.window.padding;
  const int64_t full = (axis.output - 1) * axis.stride + axis.Span() + extra;
  if (!given) {
    axis.input = padding == Padding::kExplicit
                     ? full - axis.pad_before - axis.pad_after
                     : std::min(axis.output * axis.stride, full);
    if (axis.input < 0 || axis.input > kMaxTensorBytes) {
      return Invalid("the result cannot be ", axis.input, " wide");
    }
  }
  if (!Known(axis.input)) return absl::OkStatus();
  if (attrs.exact) {
    WindowAxis forward = axis;
    RETURN_IF_ERROR(Slide(attrs.window, forward));
    if (forward.output != axis.output) {
      return Invalid("a result ", axis.input, " wide needs an image ",
                     forward.output, " wide, not ", axis.output);
    }
  }
  if (padding != Padding::kExplicit) {
    SharePadding(padding, std::max<int64_t>(full - axis.input, 0), axis);
  }
  return absl::OkStatus();
}

absl::Status ConvRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  RETURN_IF_ERROR(DescribeConv(c, dtype));
  return CheckEpilogue(c.attrs<ConvAttrs>().placed_epilogue(), c);
}

absl::Status ConvTransposeRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  c.output() = TensorInfo::Unranked(dtype);
  if (!c.input(0).ranked && !c.input(1).ranked) return absl::OkStatus();
  const TensorInfo* sizes = c.num_inputs() > 2 ? &c.input(2) : nullptr;
  ASSIGN_OR_RETURN(const WindowGeometry geometry,
                   ConvTransposeGeometry(c.attrs<ConvTransposeAttrs>(),
                                         c.input(0), c.input(1), sizes));
  c.output() = geometry.Input(dtype);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WindowGeometry> ConvGeometry(const ConvAttrs& attrs,
                                            const TensorInfo& image,
                                            const TensorInfo& filter) {
  ASSIGN_OR_RETURN(WindowGeometry geometry, ReadFilter(attrs, image, filter));
  RETURN_IF_ERROR(FindGroups(image.dim(-1), geometry));
  RETURN_IF_ERROR(SlideOver(image, attrs.window, geometry));
  return geometry;
}

absl::StatusOr<WindowGeometry> ConvTransposeGeometry(
    const ConvTransposeAttrs& attrs, const TensorInfo& image,
    const TensorInfo& filter, const TensorInfo* sizes) {
  const ConvAttrs forward = {.window = attrs.window,
                             .filter_layout = attrs.filter_layout,
                             .groups = attrs.groups};
  ASSIGN_OR_RETURN(WindowGeometry geometry, ReadFilter(forward, image, filter));
  const int count = geometry.spatial_rank;
  TensorInfo result;
  if (sizes != nullptr) {
    ASSIGN_OR_RETURN(result, RequestedShape(*sizes, count + 2));
  }
  const bool sizes_may_tell_groups =
      sizes != nullptr && (!sizes->value || Known(result.dim(-1)));
  if (!Known(geometry.groups) && !sizes_may_tell_groups &&
      attrs.filter_layout != FilterLayout::kDepthwise) {
    geometry.groups = 1;
  }
  RETURN_IF_ERROR(FindGroups(result.dim(-1), geometry));
  if (!MergeDims(geometry.out_channels, image.dim(-1)).ok()) {
    return Invalid("the filter takes ", geometry.out_channels,
                   " channels, but the image has ", image.dim(-1));
  }
  ASSIGN_OR_RETURN(geometry.batch, MergeDims(image.dim(0), result.dim(0)));
  ASSIGN_OR_RETURN(const Shape extra, WindowList(attrs.output_padding,
                                                 "output_padding", count, 0));
  for (int i = 0; i < count; ++i) {
    WindowAxis& axis = geometry.used_axes()[i];
    axis.input = result.dim(i + 1);
    axis.output = image.dim(i + 1);
    RETURN_IF_ERROR(SlideBack(attrs, extra[i], sizes != nullptr, axis));
  }
  return geometry;
}

absl::Status DescribeConv(ShapeContext& c, DType dtype) {
  c.output() = TensorInfo::Unranked(dtype);
  if (!c.input(0).ranked && !c.input(1).ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const WindowGeometry geometry,
                   ConvGeometry(c.attrs<ConvAttrs>(), c.input(0), c.input(1)));
  c.output() = geometry.Output(dtype);
  return absl::OkStatus();
}

const OpWith<ConvAttrs> kConv =
    With<ConvAttrs>({.name = "Conv",
                     .min_inputs = 2,
                     .max_inputs = 5,
                     .rule = ConvRule,
                     .traits = Op::kTotal | Op::kWidensFloat16});
const OpWith<ConvTransposeAttrs> kConvTranspose =
    With<ConvTransposeAttrs>({.name = "ConvTranspose",
                              .min_inputs = 2,
                              .max_inputs = 3,
                              .rule = ConvTransposeRule,
                              .traits = Op::kTotal | Op::kWidensFloat16,
                              .shape_inputs = InputMask(2)});

}  // namespace sluice::ops
