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

void Patches::Pad(const Tensor& image, int64_t begin, int64_t end, uint8_t fill,
                  char* to) const {
  const auto& [z, y, x] = window_;
  const int64_t pixel = padded_[4] * DTypeSize(image.dtype());
  const int64_t width = padded_[3];
  for (int64_t row = begin / width; row * width < end; ++row) {
    const int64_t left = std::max<int64_t>(begin - row * width, 0);
    const int64_t right = std::min(end - row * width, width);
    const int64_t in_y = row % padded_[2] - y.pad_before;
    const int64_t in_z = row / padded_[2] % padded_[1] - z.pad_before;
    const bool inside =
        in_y >= 0 && in_y < y.input && in_z >= 0 && in_z < z.input;
    const int64_t first =
        inside ? std::clamp(x.pad_before, left, right) : right;
    const int64_t last = std::clamp(x.pad_before + x.input, first, right);
    std::memset(to, fill, (first - left) * pixel);
    if (first < last) {
      const int64_t line =
          (row / padded_[2] / padded_[1] * z.input + in_z) * y.input + in_y;
      std::memcpy(
          to + (first - left) * pixel,
          image.data<char>() + (line * x.input + first - x.pad_before) * pixel,
          (last - first) * pixel);
    }
    std::memset(to + (last - left) * pixel, fill, (right - last) * pixel);
    to += (right - left) * pixel;
  }
}

int64_t Patches::BandWindows(size_t element_bytes) const {
  constexpr int64_t kBandBytes = 192 << 10;
  if (padded_.empty()) return 0;
  const int64_t whole = NumElements(padded_);
  // Neighbouring bands both copy a window's reach.
  const int64_t band =
      std::max<int64_t>(kBandBytes / element_bytes, 3 * Reach());
  if (whole < 4 * band) return 0;
  return simd::kGemmTileRows *
         CeilDiv(count_, CeilDiv(whole, band) * simd::kGemmTileRows);
}

absl::StatusOr<int64_t> Patches::Band(const KernelContext& context,
                                      uint8_t fill, int64_t begin, int64_t end,
                                      Tensor& scratch) const {
  const Tensor& image = context.input(0);
  const int64_t channels = padded_[4];
  const int64_t first = Offset(begin) / channels;
  const int64_t last = CeilDiv(Offset(end - 1) + Reach(), channels);
  if (scratch.size() < (last - first) * channels) {
    scratch = {};
    ASSIGN_OR_RETURN(
        scratch, context.Temporary(image.dtype(), {last - first, channels}));
  }
  Pad(image, first, last, fill, scratch.mutable_data<char>());
  return first * channels;
}

absl::StatusOr<const void*> Patches::Image(const KernelContext& context,
                                           uint8_t fill,
                                           Tensor& scratch) const {
  const Tensor& image = context.input(0);
  if (padded_.empty()) return image.data();
  ASSIGN_OR_RETURN(scratch, context.Temporary(image.dtype(), padded_));
  const auto pixel =
      static_cast<int64_t>(padded_[4] * DTypeSize(image.dtype()));
  constexpr double kBytesPerNs = 20;
  context.ParallelFor(scratch.size() / padded_[4],
                      static_cast<double>(pixel) / kBytesPerNs,
                      [&](int64_t begin, int64_t end) {
                        Pad(image, begin, end, fill,
                            scratch.mutable_data<char>() + begin * pixel);
                      });
  return scratch.data();
}

}  // namespace sluice
