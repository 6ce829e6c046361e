#include "kernels/conv/patches.h"

#include <algorithm>
#include <cstring>

namespace sluice {

WeightSet FilterMatrices(ops::FilterLayout layout,
                         const ops::WindowGeometry& geometry) {
  const int64_t taps = geometry.taps();
  const int64_t inputs = geometry.in_channels / geometry.groups;
  const int64_t outputs = geometry.out_channels / geometry.groups;
  WeightSet set = {
      .layout = {.taps = taps, .depth = inputs, .columns = outputs},
      .count = geometry.groups};
  if (layout == ops::FilterLayout::kOutInSpatial) {
    set.layout.tap_stride = 1;
    set.layout.depth_stride = taps;
    set.layout.column_stride = inputs * taps;
  } else {
    set.layout.tap_stride = inputs * geometry.out_channels;
    set.layout.depth_stride = geometry.out_channels;
  }
  set.stride = outputs * set.layout.column_stride;
  return set;
}

absl::StatusOr<Patches> Patches::Of(const ops::WindowGeometry& geometry,
                                    bool merge_taps) {
  Patches patches;
  const auto& [z, y, x] = patches.window_ = geometry.window;
  const int64_t channels = geometry.in_channels;
  patches.count_ = geometry.batch * z.output * y.output * x.output;
  simd::RowLayout& rows = patches.rows_;
  if (channels == 0) {
    patches.tap_offsets_ = {0};
    return patches;
  }

  Shape dims = {geometry.batch, z.input, y.input, x.input, channels};
  Shape reached = dims;
  bool pads = false;
  for (int i = 0; i < 3; ++i) {
    const WindowAxis& axis = geometry.window[i];
    reached[i + 1] = (axis.output - 1) * axis.stride + axis.Span();
    pads |= axis.pad_before > 0 || reached[i + 1] > axis.input;
  }
  if (pads) patches.padded_ = dims = reached;
  RETURN_IF_ERROR(CheckedBytes(DType::kUint8, dims).status());
  const int64_t line = dims[3] * channels;
  const int64_t plane = dims[2] * line;
  rows.extents = {geometry.batch, z.output, y.output, x.output};
  rows.strides = {dims[1] * plane, z.stride * plane, y.stride * line,
                  x.stride * channels};
  if (geometry.taps() == 1 && z.stride * y.stride == 1 && x.stride == 1) {
    rows = simd::RowLayout::Matrix(0, channels);
  }

  merge_taps &= x.dilation == 1 && geometry.groups == 1;
  rows.depth = channels / geometry.groups * (merge_taps ? x.taps : 1);
  for (int64_t i = 0; i < z.taps; ++i) {
    for (int64_t j = 0; j < y.taps; ++j) {
      for (int64_t k = 0; k < (merge_taps ? 1 : x.taps); ++k) {
        patches.tap_offsets_.push_back(i * z.dilation * plane +
                                       j * y.dilation * line +
                                       k * x.dilation * channels);
      }
    }
  }
  return patches;
}

simd::RowLayout Patches::rows() const {
  simd::RowLayout rows = rows_;
  rows.tap_offsets = tap_offsets_.data();
  rows.taps = static_cast<int64_t>(tap_offsets_.size());
  return rows;
}

int64_t Patches::Offset(int64_t row) const {
  int64_t offset = 0;
  for (int digit = 3; row > 0; row /= rows_.extents[digit--]) {
    offset += row % rows_.extents[digit] * rows_.strides[digit];
  }
  return offset;
}

void Patches::PadRow(const Tensor& image, int64_t row, uint8_t fill,
                     char* to) const {
  const auto& [z, y, x] = window_;
  const int64_t pixel = padded_[4] * DTypeSize(image.dtype());
  const int64_t width = padded_[3];
  const int64_t in_y = row % padded_[2] - y.pad_before;
  const int64_t in_z = row / padded_[2] % padded_[1] - z.pad_before;
  const int64_t copied = std::min(x.input, width - x.pad_before);
  if (in_y < 0 || in_y >= y.input || in_z < 0 || in_z >= z.input ||
      copied <= 0) {
    std::memset(to, fill, width * pixel);
    return;
  }
  const int64_t n = row / padded_[2] / padded_[1];
  const char* from = image.data<char>() +
                     ((n * z.input + in_z) * y.input + in_y) * x.input * pixel;
  const int64_t end = x.pad_before + copied;
  std::memset(to, fill, x.pad_before * pixel);
  std::memcpy(to + x.pad_before * pixel, from, copied * pixel);
  std::memset(to + end * pixel, fill, (width - end) * pixel);
}

absl::StatusOr<const void*> Patches::Image(const KernelContext& context,
                                           uint8_t fill,
                                           Tensor& scratch) const {
  const Tensor& image = context.input(0);
  if (padded_.empty()) return image.data();
  ASSIGN_OR_RETURN(scratch, context.Temporary(image.dtype(), padded_));
  const int64_t rows = padded_[0] * padded_[1] * padded_[2];
  const auto row_bytes = static_cast<int64_t>(scratch.bytes()) / rows;
  constexpr double kBytesPerNs = 20;
  context.ParallelFor(rows, static_cast<double>(row_bytes) / kBytesPerNs,
                      [&](int64_t begin, int64_t end) {
                        for (int64_t row = begin; row < end; ++row) {
                          PadRow(
                              image, row, fill,
                              scratch.mutable_data<char>() + row * row_bytes);
                        }
                      });
  return scratch.data();
}

}  // namespace sluice
