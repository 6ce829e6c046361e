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
    RETURN_IF_ERROR(MergeDims(geometry.groups, groups).status());
    geometry.groups = groups;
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
  const Dims dims = sizes.Integers().value_or(Dims(rank));
  const auto impossible = [](const Dim& dim) {
    return Exceeds(0, dim) || dim.number() > kMaxTensorBytes;
  };
  if ((dims.size() != rank && dims.size() != rank - 2) ||
      std::ranges::any_of(dims, impossible)) {
    return Invalid("an image of rank ", rank, " cannot have the sizes ",
                   DimsString(dims));
  }
  std::ranges::copy(dims, shape.dims.begin() + (dims.size() != rank));
  return shape;
}

// The side of a ConvTranspose's result where no `sizes` give it.
Dim WidenedSide(const ConvTransposeAttrs& attrs, int64_t extra,
                const WindowAxis& axis, const Dim& side) {
  if (!Known(axis.taps)) return {};
  const Dim full = (side - 1) * axis.stride + (axis.Span() + extra);
  return attrs.window.padding == Padding::kExplicit
             ? full - (axis.pad_before + axis.pad_after)
             : MinOf(side * axis.stride, full);
}

// Finds the padding, and the input unless it is `given`, from the output.
absl::Status SlideBack(const ConvTransposeAttrs& attrs, int64_t extra,
                       bool given, WindowAxis& axis) {
  if (!Known(axis.output) || !Known(axis.taps)) return absl::OkStatus();
  const auto padding = attrs.window.padding;
  const int64_t full = (axis.output - 1) * axis.stride + axis.Span() + extra;
  if (!given) {
    axis.input = WidenedSide(attrs, extra, axis, axis.output).number();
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
  const auto& attrs = c.attrs<ConvTransposeAttrs>();
  const TensorInfo& image = c.input(0);
  ASSIGN_OR_RETURN(WindowGeometry geometry,
                   ConvTransposeGeometry(attrs, image, c.input(1), sizes));
  TensorInfo& result = c.output() = geometry.Input(dtype);
  TensorInfo requested;
  if (sizes != nullptr) {
    ASSIGN_OR_RETURN(requested, RequestedShape(*sizes, result.rank()));
  }
  result.dims[0] = Simpler(result.dims[0], image.extent(0));
  for (int i = 0; i < geometry.spatial_rank; ++i) {
    const int64_t extra =
        attrs.output_padding.empty() ? 0 : attrs.output_padding[i];
    result.dims[i + 1] =
        sizes ? requested.extent(i + 1)
              : WidenedSide(attrs, extra, geometry.used_axes()[i],
                            image.extent(i + 1));
  }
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
      sizes != nullptr &&
      (Known(result.dim(-1)) || (!sizes->value && sizes->size() != count));
  if (!Known(geometry.groups) && !sizes_may_tell_groups &&
      attrs.filter_layout != FilterLayout::kDepthwise) {
    geometry.groups = 1;
  }
  RETURN_IF_ERROR(FindGroups(result.dim(-1), geometry));
  if (!MergeDims(geometry.out_channels, image.dim(-1)).ok()) {
    return Invalid("the filter takes ", geometry.out_channels,
                   " channels, but the image has ", image.dim(-1));
  }
  ASSIGN_OR_RETURN(const Dim batch, MergeDims(image.dim(0), result.dim(0)));
  geometry.batch = batch.number();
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
  c.output() =
      SlidImage(c.input(0), c.attrs<ConvAttrs>().window, geometry, dtype);
  return absl::OkStatus();
}

const OpWith<ConvAttrs> kConv =
    With<ConvAttrs>({.name = "Conv",
                     .min_inputs = 2,
                     .max_inputs = 5,
                     .rule = ConvRule,
                     .traits = Op::kTotal | Op::kWidensFloat16 | Op::kPacks});
const OpWith<ConvTransposeAttrs> kConvTranspose = With<ConvTransposeAttrs>(
    {.name = "ConvTranspose",
     .min_inputs = 2,
     .max_inputs = 3,
     .rule = ConvTransposeRule,
     .traits = Op::kTotal | Op::kWidensFloat16 | Op::kPacks,
     .shape_inputs = InputMask(2)});

}  // namespace sluice::ops
