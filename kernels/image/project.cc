// The projective transform of images.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "graph/ops/image/adjust.h"
#include "kernels/math/split.h"

namespace sluice {
namespace {

using ops::Outside;

// Where a position lands along an axis of `size` pixels. As in TensorFlow,
// wrapping counts its turns by size - 1, and moves by `size` for each.
float Fold(float at, float size, Outside outside) {
  const float last = size - 1;
  if (outside == Outside::kFill || (at >= 0 && at <= last)) return at;
  if (last <= 0) return 0;
  if (outside == Outside::kReflect) {
    const float period = 2 * size;
    const float rest = at - period * std::trunc(at / period);
    if (at < 0) {
      at = rest < -size ? rest + period : -rest - 1;
    } else {
      at = rest < size ? rest : period - rest - 1;
    }
  } else if (outside == Outside::kWrap) {
    at -= size * (std::trunc(at / last) - (at < 0 ? 1.0F : 0.0F));
  }
  return std::clamp(at, 0.0F, last);
}

// One image, with the fill value all around it.
template <typename T>
class FilledImage {
 public:
  FilledImage(const Tensor& batch, int64_t index, T fill)
      : height_(batch.dim(1)),
        width_(batch.dim(2)),
        channels_(batch.dim(3)),
        data_(batch.data<T>() + index * height_ * width_ * channels_),
        fill_(fill) {}

  void Sample(float x, float y, const ops::ProjectAttrs& attrs, T* out) const {
    x = Fold(x, static_cast<float>(width_), attrs.outside);
    y = Fold(y, static_cast<float>(height_), attrs.outside);
    if (!attrs.bilinear) {
      const T* pixel = Find(std::round(x), std::round(y));
      for (int64_t i = 0; i < channels_; ++i) out[i] = Read(pixel, i);
      return;
    }
    const float left = std::floor(x);
    const float top = std::floor(y);
    const T* corners[] = {Find(left, top), Find(left + 1, top),
                          Find(left, top + 1), Find(left + 1, top + 1)};
    for (int64_t i = 0; i < channels_; ++i) {
      const auto across = [&](const T* const* pair) {
        return (left + 1 - x) * static_cast<float>(Read(pair[0], i)) +
               (x - left) * static_cast<float>(Read(pair[1], i));
      };
      out[i] =
          (top + 1 - y) * across(corners) + (y - top) * across(corners + 2);
    }
  }

 private:
  // Null if that is outside, or no number.
  const T* Find(double x, double y) const {
    if (!(x >= 0 && x < width_ && y >= 0 && y < height_)) return nullptr;
    return data_ +
           (static_cast<int64_t>(y) * width_ + static_cast<int64_t>(x)) *
               channels_;
  }
  T Read(const T* pixel, int64_t i) const { return pixel ? pixel[i] : fill_; }

  int64_t height_;
  int64_t width_;
  int64_t channels_;
  const T* data_;
  T fill_;
};

// Rows are counted through the whole batch.
template <typename T>
void ProjectRow(const KernelContext& c, const ops::ProjectAttrs& attrs,
                int64_t row) {
  const Shape& shape = c.output().shape();
  const int64_t index = row / shape[1];
  const T fill = std::is_integral_v<T>
                     ? static_cast<T>(IntAt(c.input(3), 0))
                     : static_cast<T>(DoubleAt(c.input(3), 0));
  const FilledImage<T> image(c.input(0), index, fill);
  const float* t = c.input(1).data<float>() + index % c.input(1).dim(0) * 8;
  const auto y = static_cast<float>(row % shape[1]);
  T* out = c.output().mutable_data<T>() + row * shape[2] * shape[3];
  for (int64_t column = 0; column < shape[2]; ++column, out += shape[3]) {
    const auto x = static_cast<float>(column);
    const float k = t[6] * x + t[7] * y + 1;
    if (k == 0) {
      std::fill_n(out, shape[3], fill);
    } else {
      image.Sample((t[0] * x + t[1] * y + t[2]) / k,
                   (t[3] * x + t[4] * y + t[5]) / k, attrs, out);
    }
  }
}

absl::StatusOr<Kernel> PrepareProject(const PrepareContext& p) {
  const TensorInfo& y = p.output();
  if (y.size() == 0) return EmptyKernel();
  const auto project = y.dtype == DType::kFloat32 ? ProjectRow<float>
                       : y.dtype == DType::kInt64 ? ProjectRow<int64_t>
                                                  : ProjectRow<double>;
  return SplitKernel(y.dim(0) * y.dim(1), 1, y.dim(2) * (20.0 + 2 * y.dim(3)),
                     0,
                     [project, attrs = p.attrs<ops::ProjectAttrs>()](
                         const KernelContext& c, int64_t begin, int64_t end) {
                       for (int64_t row = begin; row < end; ++row) {
                         project(c, attrs, row);
                       }
                     });
}

}  // namespace

void AddImageProjectKernels(KernelRegistry& registry) {
  registry.Add(ops::kProject, PrepareProject);
}

}  // namespace sluice
