#include "graph/ops/conv/window.h"

#include <algorithm>

#include "graph/base/status.h"

namespace sluice::ops {
namespace {

constexpr int kAxes = std::tuple_size_v<Window>;

bool Known(int64_t dim) { return dim != kUnknownDim; }

TensorInfo Image(const WindowGeometry& geometry, DType dtype,
                 int64_t WindowAxis::*size, int64_t channels) {
  Shape dims = {geometry.batch};
  for (int i = kAxes - geometry.spatial_rank; i < kAxes; ++i) {
    dims.push_back(geometry.window[i].*size);
  }
  dims.push_back(channels);
  return TensorInfo::Of(dtype, dims);
}

// The number of windows, unless the first is too far from fitting.
Dim CountWindows(const WindowAttrs& attrs, const WindowAxis& axis,
                 const Dim& input) {
  const auto strides_in = [&](const Dim& length) {
    return FloorQuotient(length + (axis.stride - 1), axis.stride);
  };
  if (!Known(axis.taps)) return {};
  if (attrs.padding != Padding::kExplicit) return strides_in(input);
  const Dim slack = input + (axis.pad_before + axis.pad_after - axis.Span());
  Dim count = FloorQuotient(slack, axis.stride) + 1;
  if (attrs.ceil_mode || attrs.signed_slack) {
    // A last window may overhang, unless it starts after the input.
    Dim more =
        MinOf(strides_in(slack) + 1, strides_in(input + axis.pad_before));
    if (!attrs.ceil_mode) more = MinOf(more, 1);
    count = MaxOf(count, more);
  }
  return MaxOf(count, 0);
}

}  // namespace

TensorInfo WindowGeometry::Input(DType dtype) const {
  return Image(*this, dtype, &WindowAxis::input, in_channels);
}

TensorInfo WindowGeometry::Output(DType dtype) const {
  return Image(*this, dtype, &WindowAxis::output, out_channels);
}

absl::StatusOr<Shape> WindowList(const Shape& values, const char* name,
                                 int count, int64_t least) {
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
  return values;
}

absl::StatusOr<WindowGeometry> ReadWindowAttrs(const WindowAttrs& attrs,
                                               int rank) {
  const int count = rank - 2;
  if (count < 1 || count > kAxes) {
    return Invalid("an image must have rank 3, 4 or 5, not ", rank);
  }
  if (attrs.padding > Padding::kSameLower) {
    return Invalid("the padding is unknown");
  }
  ASSIGN_OR_RETURN(const Shape strides,
                   WindowList(attrs.strides, "strides", count, 1));
  ASSIGN_OR_RETURN(const Shape steps,
                   WindowList(attrs.dilations, "dilations", count, 1));
  ASSIGN_OR_RETURN(const Shape pads,
                   WindowList(attrs.pads, "pads", 2 * count, 0));
  WindowGeometry geometry{.spatial_rank = count};
  for (int i = 0; i < count; ++i) {
    geometry.used_axes()[i] = {.stride = strides[i],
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

TensorInfo SlidImage(const TensorInfo& image, const WindowAttrs& attrs,
                     const WindowGeometry& geometry, DType dtype) {
  TensorInfo result = geometry.Output(dtype);
  result.dims[0] = image.extent(0);
  for (int i = 1; i <= geometry.spatial_rank; ++i) {
    const WindowAxis& axis =
        geometry.window[kAxes - geometry.spatial_rank + i - 1];
    result.dims[i] = CountWindows(attrs, axis, image.extent(i));
  }
  return result;
}

absl::Status Slide(const WindowAttrs& attrs, WindowAxis& axis) {
  axis.output = CountWindows(attrs, axis, axis.input).number();
  if (!Known(axis.input) || !Known(axis.taps)) return absl::OkStatus();
  if (attrs.padding != Padding::kExplicit) {
    const int64_t total =
        (axis.output - 1) * axis.stride + axis.Span() - axis.input;
    SharePadding(attrs.padding,
                 attrs.signed_slack ? total : std::max<int64_t>(total, 0),
                 axis);
    return absl::OkStatus();
  }
  const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
  if (axis.Span() - padded >= 2 * axis.stride) {
    return Invalid("a window of ", axis.Span(), " does not fit in ", padded);
  }
  return absl::OkStatus();
}

absl::Status SlideOver(const TensorInfo& image, const WindowAttrs& attrs,
                       WindowGeometry& geometry) {
  geometry.batch = image.dim(0);
  geometry.in_channels = image.dim(-1);
  int position = 1;
  for (WindowAxis& axis : geometry.used_axes()) {
    axis.input = image.dim(position++);
    RETURN_IF_ERROR(Slide(attrs, axis));
  }
  return absl::OkStatus();
}

}  // namespace sluice::ops
