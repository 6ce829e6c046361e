// The kernels that change each pixel's colour.

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/ops/image/adjust.h"
#include "kernels/math/split.h"

namespace sluice {
namespace {

template <typename T>
struct Colors {
  using Pixel = std::array<T, 3>;

  static T Highest(Pixel p) { return std::max({p[0], p[1], p[2]}); }
  static T Range(Pixel p) { return Highest(p) - std::min({p[0], p[1], p[2]}); }
  static T Saturation(Pixel p) {
    return Highest(p) > 0 ? Range(p) / Highest(p) : 0;
  }

  static T Hue(Pixel rgb) {
    const auto [r, g, b] = rgb;
    if (!(Range(rgb) > 0)) return 0;
    const T scale = 1 / Range(rgb) * (T{1} / 6);
    const T hue = r == Highest(rgb)   ? scale * (g - b)
                  : g == Highest(rgb) ? scale * (b - r) + T{2} / 6
                                      : scale * (r - g) + T{4} / 6;
    return hue < 0 ? hue + 1 : hue;
  }

  // The colour of that hue whose channels span [high - range, high].
  static Pixel OfHue(T hue, T high, T range) {
    const auto channel = [&](T part) {
      return high - range * (1 - std::clamp<T>(part, 0, 1));
    };
    const T sector = 6 * hue;
    return {channel(std::abs(sector - 3) - 1),
            channel(2 - std::abs(sector - 2)),
            channel(2 - std::abs(sector - 4))};
  }

  static Pixel ToHsv(Pixel rgb, T) {
    return {Hue(rgb), Saturation(rgb), Highest(rgb)};
  }
  static Pixel ToRgb(Pixel hsv, T) {
    return OfHue(hsv[0], hsv[2], hsv[1] * hsv[2]);
  }
  static Pixel ShiftHue(Pixel rgb, T amount) {
    const T hue = Hue(rgb) + amount;
    return OfHue(hue - std::floor(hue), Highest(rgb), Range(rgb));
  }
  static Pixel ScaleSaturation(Pixel rgb, T factor) {
    const T saturation = std::clamp<T>(Saturation(rgb) * factor, 0, 1);
    return OfHue(Hue(rgb), Highest(rgb), saturation * Highest(rgb));
  }
};

template <typename T>
Kernel ColorKernel(const PrepareContext& p) {
  const auto map = &p.op() == &ops::kRgbToHsv   ? Colors<T>::ToHsv
                   : &p.op() == &ops::kHsvToRgb ? Colors<T>::ToRgb
                   : &p.op() == &ops::kShiftHue ? Colors<T>::ShiftHue
                                                : Colors<T>::ScaleSaturation;
  return SplitKernel(
      p.output().size() / 3, 64, 8, InputMask(0),
      [map](const KernelContext& c, int64_t begin, int64_t end) {
        const T amount = c.num_inputs() > 1 ? DoubleAt(c.input(1), 0) : 0;
        const T* x = c.input(0).data<T>();
        for (int64_t i = 3 * begin; i < 3 * end; i += 3) {
          std::ranges::copy(map({x[i], x[i + 1], x[i + 2]}, amount),
                            c.output().mutable_data<T>() + i);
        }
      });
}

absl::StatusOr<Kernel> PrepareColor(const PrepareContext& p) {
  return p.output().dtype == DType::kFloat32 ? ColorKernel<float>(p)
                                             : ColorKernel<double>(p);
}

}  // namespace

void AddImageColorKernels(KernelRegistry& registry) {
  for (const Op* op : {&ops::kRgbToHsv, &ops::kHsvToRgb, &ops::kShiftHue,
                       &ops::kScaleSaturation}) {
    registry.Add(*op, PrepareColor);
  }
}

}  // namespace sluice
