// The kernels that read an image at points which other tensors give:
// CropAndResize, RoiAlign and GridSample. Also ExtractPatches.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "graph/tensor/dtype_dispatch.h"
#include "kernels/array/borders.h"
#include "kernels/array/elements.h"
#include "kernels/image/filters.h"
#include "kernels/pacer.h"

namespace sluice {
namespace image {
namespace {

using array::IndexRange;
using array::Indices;
using ops::GridPadding;
using ops::Interpolation;

// The two pixels around a position in [0, size - 1].
template <typename T>
struct Between {
  Between(T position, int64_t size)
      : low(std::min(static_cast<int64_t>(position), size - 1)),
        high(std::min(low + 1, size - 1)),
        fraction(position - static_cast<T>(low)) {}

  int64_t low;
  int64_t high;
  T fraction;
};

// One image of a batch.
template <typename T>
struct Image {
  Image(const Tensor& batch, int64_t index)
      : height(batch.dim(1)),
        width(batch.dim(2)),
        channels(batch.dim(3)),
        data(batch.data<T>() + index * height * width * channels) {}

  const T* Pixel(int64_t y, int64_t x) const {
    return data + (y * width + x) * channels;
  }

  int64_t height;
  int64_t width;
  int64_t channels;
  const T* data;
};

// Runs `row` on each row of each box's result: row(image, box, y, its pixels,
// pacer).
template <typename T, typename Row>
absl::Status ForEachBoxRow(const KernelContext& c, Row row) {
  RETURN_IF_ERROR(WithContext(IndexRange{c.input(0).dim(0)}.Check(c.input(2)),
                              "a box names no image"));
  Tensor& y = c.output();
  if (y.size() == 0) return absl::OkStatus();
  const int64_t row_size = y.dim(2) * y.dim(3);
  const double row_ns = static_cast<double>(8 * y.dim(2) + row_size);
  c.ParallelFor(y.dim(0) * y.dim(1), row_ns, [&](int64_t begin, int64_t end) {
    Pacer pacer(c);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t box = i / y.dim(1);
      row(Image<T>(c.input(0), Indices(c.input(2))[box]),
          c.input(1).data<T>() + box * 4, i % y.dim(1),
          y.mutable_data<T>() + i * row_size, pacer);
    }
  });
  return absl::OkStatus();
}

// `count` points from `start` to `end`, which are fractions of `size` pixels.
class CropLine {
 public:
  CropLine(float start, float end, int64_t size, int64_t count)
      : last_(static_cast<float>(size - 1)),
        first_((count > 1 ? start : (start + end) / 2) * last_),
        step_(count > 1 ? (end - start) * last_ / static_cast<float>(count - 1)
                        : 0) {}

  // Negative if outside.
  float operator[](int64_t i) const {
    const float position = first_ + static_cast<float>(i) * step_;
    return position >= 0 && position <= last_ ? position : -1;
  }

 private:
  float last_;
  float first_;
  float step_;
};

// kChannels is 0, or the count of channels too few to be worth a vector loop.
template <int kChannels>
void Interpolate(const Image<float>& image, const Between<float>& y,
                 const Between<float>& x, float* __restrict out) {
  const float* a = image.Pixel(y.low, x.low);
  const float* b = image.Pixel(y.low, x.high);
  const float* c = image.Pixel(y.high, x.low);
  const float* d = image.Pixel(y.high, x.high);
  for (int64_t k = 0; k < (kChannels > 0 ? kChannels : image.channels); ++k) {
    const float top = a[k] + (b[k] - a[k]) * x.fraction;
    const float bottom = c[k] + (d[k] - c[k]) * x.fraction;
    out[k] = top + (bottom - top) * y.fraction;
  }
}

absl::StatusOr<Kernel> PrepareCropAndResize(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::CropAndResizeAttrs>();
  const bool nearest = attrs.interpolation == Interpolation::kNearest;
  const auto outside = static_cast<float>(attrs.extrapolation);
  const auto row = [=, height = p.output().dim(1), width = p.output().dim(2)](
                       const Image<float>& image, const float* box, int64_t i,
                       float* out, Pacer&) {
    const float y = CropLine(box[0], box[2], image.height, height)[i];
    const Between rows(y, image.height);
    const CropLine line(box[1], box[3], image.width, width);
    for (int64_t j = 0; j < width; ++j, out += image.channels) {
      const float x = line[j];
      if (y < 0 || x < 0) {
        std::fill_n(out, image.channels, outside);
      } else if (nearest) {
        std::copy_n(image.Pixel(Between(std::round(y), image.height).low,
                                Between(std::round(x), image.width).low),
                    image.channels, out);
      } else if (image.channels == 3) {
        Interpolate<3>(image, rows, {x, image.width}, out);
      } else {
        Interpolate<0>(image, rows, {x, image.width}, out);
      }
    }
  };
  return Kernel{.run =
                    [row](const KernelContext& c) {
                      return ForEachBoxRow<float>(c, row);
                    },
                .cost_ns = 20 + static_cast<double>(p.output().size()),
                .splits = true};
}

template <typename T>
class RoiAligner {
 public:
  explicit RoiAligner(const ops::RoiAlignAttrs& attrs)
      : height_(attrs.height),
        width_(attrs.width),
        samples_(attrs.samples),
        scale_(static_cast<T>(attrs.scale)),
        max_(attrs.max),
        half_pixel_(attrs.half_pixel) {}

  absl::Status operator()(const KernelContext& c) const {
    for (int64_t i = 0; i < c.input(1).dim(0); ++i) {
      const T* box = c.input(1).data<T>() + i * 4;
      for (const Side side :
           {SideOf(box[1], box[3], height_), SideOf(box[0], box[2], width_)}) {
        if (!(std::abs(side.samples) <= kMaxSamples)) {
          return Invalid("box ", i, " needs too many samples");
        }
      }
    }
    return ForEachBoxRow<T>(c, [this](const Image<T>& image, const T* box,
                                      int64_t i, T* out, Pacer& pacer) {
      const Side y = SideOf(box[1], box[3], height_);
      const Side x = SideOf(box[0], box[2], width_);
      for (int64_t j = 0; j < width_; ++j) {
        Pool(image, y, i, x, j, out + j * image.channels, pacer);
      }
    });
  }

 private:
  static constexpr T kMaxSamples = 4096;

  struct Side {
    T At(int64_t i, int sample) const {
      return start + static_cast<T>(i) * cell +
             (static_cast<T>(sample) + T{0.5}) * cell / samples;
    }

    T start;
    T cell;
    T samples;  // in each cell
  };

  Side SideOf(T from, T to, int64_t cells) const {
    const T shift = half_pixel_ ? T{0.5} : 0;
    const T start = from * scale_ - shift;
    const T length = to * scale_ - shift - start;
    const T cell =
        (half_pixel_ ? length : std::max<T>(length, 1)) / static_cast<T>(cells);
    return {start, cell,
            samples_ > 0 ? static_cast<T>(samples_) : std::ceil(cell)};
  }

  void Pool(const Image<T>& image, const Side& y, int64_t i, const Side& x,
            int64_t j, T* out, Pacer& pacer) const {
    const bool any = y.samples > 0 && x.samples > 0;
    std::fill_n(out, image.channels,
                max_ && any ? -std::numeric_limits<T>::infinity() : 0);
    for (int u = 0; u < y.samples; ++u) {
      for (int v = 0; v < x.samples; ++v) {
        pacer.Spend(10 + image.channels);
        Accumulate(image, y.At(i, u), x.At(j, v), out);
      }
    }
    for (int64_t k = 0; any && !max_ && k < image.channels; ++k) {
      out[k] /= y.samples * x.samples;
    }
  }

  // A point more than a pixel outside counts as zero.
  void Accumulate(const Image<T>& image, T at_y, T at_x,
                  T* __restrict out) const {
    const bool near = at_y >= -1 && at_y <= static_cast<T>(image.height) &&
                      at_x >= -1 && at_x <= static_cast<T>(image.width);
    const auto between = [near](T at, int64_t size) {
      return Between(near ? std::clamp<T>(at, 0, size - 1) : 0, size);
    };
    const Between<T> y = between(at_y, image.height);
    const Between<T> x = between(at_x, image.width);
    const T top = near ? 1 - y.fraction : 0;
    const T w[] = {top * (1 - x.fraction), top * x.fraction,
                   y.fraction * (1 - x.fraction), y.fraction * x.fraction};
    const T* p[] = {image.Pixel(y.low, x.low), image.Pixel(y.low, x.high),
                    image.Pixel(y.high, x.low), image.Pixel(y.high, x.high)};
    for (int64_t k = 0; max_ && k < image.channels; ++k) {
      out[k] = std::max({out[k], w[0] * p[0][k], w[1] * p[1][k], w[2] * p[2][k],
                         w[3] * p[3][k]});
    }
    for (int64_t k = 0; !max_ && k < image.channels; ++k) {
      out[k] +=
          w[0] * p[0][k] + w[1] * p[1][k] + w[2] * p[2][k] + w[3] * p[3][k];
    }
  }

  int64_t height_;
  int64_t width_;
  int64_t samples_;
  T scale_;
  bool max_;
  bool half_pixel_;
};

template <typename T>
class GridSampler {
 public:
  explicit GridSampler(const ops::GridSampleAttrs& attrs)
      : interpolation_(attrs.interpolation),
        padding_(attrs.padding),
        align_corners_(attrs.align_corners) {}

  absl::Status operator()(const KernelContext& c) const {
    const Tensor& x = c.input(0);
    Tensor& y = c.output();
    if (y.size() == 0) return absl::OkStatus();
    const int64_t channels = x.shape().back();
    const int64_t points = y.size() / channels;
    const int64_t per_image = points / x.dim(0);
    const int64_t image_size = x.size() / x.dim(0);
    c.ParallelFor(points, static_cast<double>(20 + channels),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      Sample(x.data<T>() + i / per_image * image_size,
                             x.shape(), c.input(1), i,
                             y.mutable_data<T>() + i * channels);
                    }
                  });
    return absl::OkStatus();
  }

 private:
  static constexpr int kMaxAxes = 3;

  // Along one axis. By default there is one, which changes nothing.
  struct Taps {
    int count = 1;
    std::array<int64_t, 4> offsets = {0};
    std::array<T, 4> weights = {1};
  };

  void Sample(const T* image, const Shape& shape, const Tensor& grid,
              int64_t point, T* __restrict out) const {
    const int axes = static_cast<int>(shape.size()) - 2;
    const int64_t channels = shape.back();
    std::array<Taps, kMaxAxes> taps;
    int64_t stride = channels;
    for (int i = 0; i < axes; ++i) {
      const T at = grid.dtype() == kDTypeOf<T>
                       ? grid.data<T>()[point * axes + i]
                       : static_cast<T>(DoubleAt(grid, point * axes + i));
      taps[i] = TapsAt(at, shape[axes - i], stride);
      stride *= shape[axes - i];
    }
    std::fill_n(out, channels, 0);
    const auto& [x, y, z] = taps;
    for (int u = 0; u < z.count; ++u) {
      for (int v = 0; v < y.count; ++v) {
        for (int w = 0; w < x.count; ++w) {
          const T* pixel = image + z.offsets[u] + y.offsets[v] + x.offsets[w];
          const T weight = z.weights[u] * y.weights[v] * x.weights[w];
          for (int64_t k = 0; k < channels; ++k) out[k] += pixel[k] * weight;
        }
      }
    }
  }

  Taps TapsAt(T normalized, int64_t size, int64_t stride) const {
    constexpr T kFar = 1e15;
    const auto n = static_cast<T>(size);
    T at = align_corners_ ? (normalized + 1) / 2 * (n - 1)
                          : ((normalized + 1) * n - 1) / 2;
    at = at > -kFar ? std::min(at, kFar) : -kFar;
    Taps taps{.count = 0};
    const auto add = [&](int64_t index, T weight) {
      if (index < 0 || index >= size) {
        if (padding_ == GridPadding::kZeros) return;
        index = padding_ == GridPadding::kBorder
                    ? std::clamp<int64_t>(index, 0, size - 1)
                    : array::Mirrored(index, size, !align_corners_);
      }
      taps.offsets[taps.count] = index * stride;
      taps.weights[taps.count++] = weight;
    };
    const auto whole = static_cast<int64_t>(std::floor(at));
    const T fraction = at - static_cast<T>(whole);
    if (interpolation_ == Interpolation::kNearest) {
      add(static_cast<int64_t>(std::nearbyint(at)), 1);
    } else if (interpolation_ == Interpolation::kCubic) {
      for (int k = -1; k <= 2; ++k) {
        add(whole + k, CubicWeight<T>(std::abs(k - fraction), -0.75));
      }
    } else {
      add(whole, 1 - fraction);
      add(whole + 1, fraction);
    }
    return taps;
  }

  Interpolation interpolation_;
  GridPadding padding_;
  bool align_corners_;
};

template <template <typename> class Sampler, typename Struct>
absl::StatusOr<Kernel> PrepareSampler(const PrepareContext& p) {
  Kernel kernel{.cost_ns = 20 + 4 * static_cast<double>(p.output().size()),
                .splits = true};
  if (!Dispatch(kFloatTypes, p.input(0).dtype, [&]<typename T>() {
        kernel.run = Sampler<T>(p.attrs<Struct>());
      })) {
    return p.UnsupportedDType(p.input(0).dtype);
  }
  return kernel;
}

struct PatchExtractor {
  struct Axis {
    int64_t in;
    int64_t out;
    int64_t window;
    int64_t stride;
    int64_t dilation;
    int64_t pad;
  };

  // The pixel of x that is element `tap` of patch `patch`; -1 for padding.
  int64_t Source(int64_t patch, int64_t tap) const {
    int64_t pixel = 0;
    int64_t stride = 1;
    for (auto a = axes.rbegin(); a != axes.rend(); ++a) {
      const int64_t at =
          patch % a->out * a->stride + tap % a->window * a->dilation - a->pad;
      if (at < 0 || at >= a->in) return -1;
      pixel += at * stride;
      stride *= a->in;
      patch /= a->out;
      tap /= a->window;
    }
    return patch * stride + pixel;
  }

  absl::Status operator()(const KernelContext& c) const {
    const int64_t n = c.input(0).shape().back();
    const int64_t patch_size = c.output().shape().back();
    const int64_t taps = patch_size / n;
    void* y = c.output().mutable_data();
    c.ParallelFor(c.output().size() / n, 10 + mover.Nanoseconds(n),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      const int64_t pixel = Source(i / taps, i % taps);
                      if (pixel < 0) {
                        mover.Fill(nullptr, y, i * n, n);
                      } else {
                        mover.Copy(c.input(0).data(), pixel * n, y, i * n, n);
                      }
                    }
                  });
    return absl::OkStatus();
  }

  array::Mover mover;
  absl::InlinedVector<Axis, 3> axes;
};

absl::StatusOr<Kernel> PrepareExtractPatches(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ExtractPatchesAttrs>();
  if (p.output().size() == 0) return EmptyKernel();
  PatchExtractor extractor{array::Mover(p.output().dtype)};
  for (int i = 0; i < p.output().rank() - 2; ++i) {
    PatchExtractor::Axis a{p.input(0).dim(i + 1), p.output().dim(i + 1),
                           attrs.window[i], attrs.strides[i],
                           attrs.dilations[i]};
    const int64_t last = (a.out - 1) * a.stride + (a.window - 1) * a.dilation;
    a.pad = (last + 1 - a.in) / 2;
    if (!attrs.centered) a.pad = std::max<int64_t>(a.pad, 0);
    extractor.axes.push_back(a);
  }
  return Kernel{.run = extractor, .splits = true};
}

}  // namespace
}  // namespace image

void AddImageSampleKernels(KernelRegistry& registry) {
  registry.Add(ops::kCropAndResize, image::PrepareCropAndResize);
  registry.Add(ops::kRoiAlign,
               image::PrepareSampler<image::RoiAligner, ops::RoiAlignAttrs>);
  registry.Add(ops::kGridSample,
               image::PrepareSampler<image::GridSampler, ops::GridSampleAttrs>);
  registry.Add(ops::kExtractPatches, image::PrepareExtractPatches);
}

}  // namespace sluice
