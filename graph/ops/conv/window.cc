#include "graph/ops/conv/window.h"

#include <algorithm>

#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

constexpr int kAxes = std::tuple_size_v<Window>;

bool Known(int64_t dim) { return dim != kUnknownDim; }

int64_t Product(int64_t a, int64_t b) {
  return Known(a) && Known(b) ? a * b : kUnknownDim;
}

absl::Span<WindowAxis> UsedAxes(WindowGeometry& geometry) {
  return absl::MakeSpan(geometry.window).last(geometry.spatial_rank);
}

// A list of `count` values of at least `least`, which is also the default.
absl::StatusOr<Shape> ReadList(const Attrs& attrs, const char* name, int count,
                               int64_t least) {
  const absl::Span<const int64_t> values = attrs.Ints(name);
  if (values.empty()) return Shape(count, least);
  if (values.size() != count) {
    return Invalid(name, " must have ", count, " values, not ", values.size());
  }
  for (const int64_t value : values) {
    if (value < least || value > kMaxWindowValue) {
      return Invalid(name, " must be between ", least, " and ", kMaxWindowValue,
                     ", not ", value);
    }
  }
  return Shape(values.begin(), values.end());
}

// Everything that the window attrs say about an image of this rank.
absl::StatusOr<WindowGeometry> ReadWindowAttrs(const Attrs& attrs, int rank) {
  const int count = rank - 2;
  if (count < 1 || count > kAxes) {
    return Invalid("an image must have rank 3, 4 or 5, not ", rank);
  }
  if (attrs.Enum<Padding>("padding") > Padding::kSameLower) {
    return Invalid("the padding is unknown");
  }
  ASSIGN_OR_RETURN(const Shape strides, ReadList(attrs, "strides", count, 1));
  ASSIGN_OR_RETURN(const Shape steps, ReadList(attrs, "dilations", count, 1));
  ASSIGN_OR_RETURN(const Shape pads, ReadList(attrs, "pads", 2 * count, 0));
  WindowGeometry geometry{.spatial_rank = count};
  for (int i = 0; i < count; ++i) {
    UsedAxes(geometry)[i] = {.stride = strides[i],
                             .dilation = steps[i],
                             .pad_before = pads[i],
                             .pad_after = pads[count + i]};
  }
  return geometry;
}

void SharePadding(Padding padding, int64_t total, WindowAxis& axis) {
  axis.pad_before = (total + (padding == Padding::kSameLower)) / 2;
  axis.pad_after = total - axis.pad_before;
}

// Finds the output and the padding from the input and the taps.
absl::Status Slide(const Attrs& attrs, WindowAxis& axis) {
  const auto padding = attrs.Enum<Padding>("padding");
  const bool signed_slack = attrs.Bool("signed_slack");
  axis.output = kUnknownDim;
  if (!Known(axis.input) || !Known(axis.taps)) return absl::OkStatus();
  if (padding != Padding::kExplicit) {
    axis.output = (axis.input + axis.stride - 1) / axis.stride;
    const int64_t total =
        (axis.output - 1) * axis.stride + axis.Span() - axis.input;
    SharePadding(padding, signed_slack ? total : std::max<int64_t>(total, 0),
                 axis);
    return absl::OkStatus();
  }
  const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
  const int64_t slack = padded - axis.Span();
  axis.output = (slack + axis.stride) / axis.stride;
  if (axis.output < 0) {
    return Invalid("a window of ", axis.Span(), " does not fit in ", padded);
  }
  const bool rounds_up = attrs.Bool("ceil_mode") || (signed_slack && slack < 0);
  if (rounds_up && slack > -axis.stride && slack % axis.stride != 0 &&
      axis.Start(axis.output) < axis.input) {
    ++axis.output;
  }
  return absl::OkStatus();
}

absl::Status SlideOver(const TensorInfo& image, const Attrs& attrs,
                       WindowGeometry& geometry) {
  geometry.batch = image.dim(0);
  geometry.in_channels = image.dim(-1);
  int position = 1;
  for (WindowAxis& axis : UsedAxes(geometry)) {
    axis.input = image.dim(position++);
    RETURN_IF_ERROR(Slide(attrs, axis));
  }
  return absl::OkStatus();
}

// A filter's geometry, with `in_channels` those of one group. Only a depthwise
// filter tells its groups.
absl::StatusOr<WindowGeometry> ReadFilter(const Attrs& attrs,
                                          const TensorInfo& image,
                                          const TensorInfo& filter) {
  const int rank = image.ranked ? image.rank() : filter.rank();
  ASSIGN_OR_RETURN(WindowGeometry geometry, ReadWindowAttrs(attrs, rank));
  RETURN_IF_ERROR(ExpectRank(filter, rank, "the filter"));
  geometry.groups = kUnknownDim;
  int position = 0;
  switch (attrs.Enum<FilterLayout>("filter_layout")) {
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
  for (WindowAxis& axis : UsedAxes(geometry)) {
    axis.taps = filter.dim(position++);
    if (axis.taps == 0 || axis.taps > kMaxWindowValue) {
      return Invalid("a filter cannot be ", axis.taps, " wide");
    }
  }
  if (attrs.Has("groups")) {
    const int64_t groups = attrs.Int("groups");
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
absl::Status SlideBack(const Attrs& attrs, int64_t extra, bool given,
                       WindowAxis& axis) {
  if (!Known(axis.output) || !Known(axis.taps)) return absl::OkStatus();
  const auto padding = attrs.Enum<Padding>("padding");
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
  if (attrs.Bool("exact")) {
    WindowAxis forward = axis;
    RETURN_IF_ERROR(Slide(attrs, forward));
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

TensorInfo Image(const WindowGeometry& geometry, DType dtype,
                 int64_t WindowAxis::*size, int64_t channels) {
  Shape dims = {geometry.batch};
  for (int i = kAxes - geometry.spatial_rank; i < kAxes; ++i) {
    dims.push_back(geometry.window[i].*size);
  }
  dims.push_back(channels);
  return TensorInfo::Of(dtype, dims);
}

}  // namespace

TensorInfo WindowGeometry::Input(DType dtype) const {
  return Image(*this, dtype, &WindowAxis::input, in_channels);
}

TensorInfo WindowGeometry::Output(DType dtype) const {
  return Image(*this, dtype, &WindowAxis::output, out_channels);
}

absl::StatusOr<WindowGeometry> PoolGeometry(const Attrs& attrs,
                                            const TensorInfo& image) {
  ASSIGN_OR_RETURN(WindowGeometry geometry,
                   ReadWindowAttrs(attrs, image.rank()));
  ASSIGN_OR_RETURN(const Shape taps,
                   ReadList(attrs, "window", geometry.spatial_rank, 1));
  if (NumElements(taps) < 0) return Invalid("the window is too large");
  for (int i = 0; i < taps.size(); ++i) UsedAxes(geometry)[i].taps = taps[i];
  RETURN_IF_ERROR(SlideOver(image, attrs, geometry));
  geometry.out_channels = geometry.in_channels;
  return geometry;
}

absl::StatusOr<WindowGeometry> ConvGeometry(const Attrs& attrs,
                                            const TensorInfo& image,
                                            const TensorInfo& filter) {
  ASSIGN_OR_RETURN(WindowGeometry geometry, ReadFilter(attrs, image, filter));
  RETURN_IF_ERROR(FindGroups(image.dim(-1), geometry));
  RETURN_IF_ERROR(SlideOver(image, attrs, geometry));
  return geometry;
}

absl::StatusOr<WindowGeometry> ConvTransposeGeometry(const Attrs& attrs,
                                                     const TensorInfo& image,
                                                     const TensorInfo& filter,
                                                     const TensorInfo* sizes) {
  ASSIGN_OR_RETURN(WindowGeometry geometry, ReadFilter(attrs, image, filter));
  const int count = geometry.spatial_rank;
  TensorInfo result;
  if (sizes != nullptr) {
    ASSIGN_OR_RETURN(result, RequestedShape(*sizes, count + 2));
  }
  const bool sizes_may_tell_groups =
      sizes != nullptr && (!sizes->value || Known(result.dim(-1)));
  if (!Known(geometry.groups) && !sizes_may_tell_groups &&
      attrs.Enum<FilterLayout>("filter_layout") != FilterLayout::kDepthwise) {
    geometry.groups = 1;
  }
  RETURN_IF_ERROR(FindGroups(result.dim(-1), geometry));
  if (!MergeDims(geometry.out_channels, image.dim(-1)).ok()) {
    return Invalid("the filter takes ", geometry.out_channels,
                   " channels, but the image has ", image.dim(-1));
  }
  ASSIGN_OR_RETURN(geometry.batch, MergeDims(image.dim(0), result.dim(0)));
  ASSIGN_OR_RETURN(const Shape extra,
                   ReadList(attrs, "output_padding", count, 0));
  for (int i = 0; i < count; ++i) {
    WindowAxis& axis = UsedAxes(geometry)[i];
    axis.input = result.dim(i + 1);
    axis.output = image.dim(i + 1);
    RETURN_IF_ERROR(SlideBack(attrs, extra[i], sizes != nullptr, axis));
  }
  return geometry;
}

}  // namespace sluice::ops
