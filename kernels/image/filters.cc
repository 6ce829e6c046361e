// Positions are worked out in float32, in the very order of operations that the
// models were trained with: at a tie, the last bit decides which pixel is read.

#include "kernels/image/filters.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sluice::image {
namespace {

using ops::Coordinates;
using ops::Interpolation;
using ops::NearestRounding;
using ops::ResampleFilter;

// Filters live outside a run's memory limit, so they have one of their own.
absl::Status CheckTaps(const ops::ResizedAxis& axis, double taps_each) {
  constexpr double kMaxTaps = 1 << 26;
  if (static_cast<double>(axis.out) * taps_each <= kMaxTaps) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      "resizing ", axis.in, " elements to ", axis.out, " is beyond the limit"));
}

// Makes the weights of the output that is being added sum to 1.
void Normalize(AxisFilter& filter) {
  const auto taps = absl::MakeSpan(filter.taps).subspan(filter.first.back());
  float total = 0;
  for (const AxisFilter::Tap& tap : taps) total += tap.weight;
  if (std::abs(total) < 1e-35F) return;
  for (AxisFilter::Tap& tap : taps) tap.weight /= total;
}

class ResizeFilterMaker {
 public:
  ResizeFilterMaker(const ops::ResizeAttrs& attrs, const ops::ResizedAxis& axis,
                    Region region)
      : axis_(axis),
        region_(region),
        interpolation_(attrs.interpolation),
        coordinates_(attrs.coordinates),
        rounding_(attrs.rounding),
        cubic_a_(static_cast<float>(attrs.cubic_a)),
        cubic_steps_(static_cast<float>(attrs.cubic_steps)),
        exclude_outside_(attrs.exclude_outside),
        by_ratio_(attrs.step_by_ratio),
        in_(static_cast<float>(axis.in)),
        out_(static_cast<float>(axis.out)),
        ratio_(coordinates_ == Coordinates::kAlignCorners && axis.out > 1
                   ? (in_ - 1) / (out_ - 1)
                   : in_ / out_),
        narrowing_(attrs.antialias ? std::min(axis.scale, 1.0F) : 1),
        radius_((interpolation_ == Interpolation::kCubic ? 2 : 1) / narrowing_),
        filter_{axis.axis, axis.in} {}

  absl::StatusOr<AxisFilter> Make() && {
    RETURN_IF_ERROR(CheckTaps(axis_, interpolation_ == Interpolation::kArea
                                         ? ratio_ + 2
                                         : 2 * radius_));
    for (int64_t i = 0; i < axis_.out; ++i) {
      AddTaps(static_cast<float>(i));
      filter_.first.push_back(std::ssize(filter_.taps));
    }
    return std::move(filter_);
  }

 private:
  float Unscaled(float i) const {
    return by_ratio_ ? i * ratio_ : i / axis_.scale;
  }

  float Position(float i) const {
    const float half_pixel = Unscaled(i + 0.5F) - 0.5F;
    switch (coordinates_) {
      case Coordinates::kHalfPixelSymmetric:
        return in_ / 2 * (1 - out_ / (axis_.scale * in_)) + half_pixel;
      case Coordinates::kHalfPixelOrZero:
        return axis_.out > 1 ? half_pixel : 0;
      case Coordinates::kHalfPixelUnshifted:
        return Unscaled(i + 0.5F);
      case Coordinates::kAsymmetric:
        return Unscaled(i);
      case Coordinates::kAlignCorners:
        if (axis_.out == 1) return 0;
        return by_ratio_ ? i * ratio_ : i * (in_ - 1) / (out_ - 1);
      case Coordinates::kRegion:
        if (axis_.out == 1)
          return (region_.start + region_.end) / 2 * (in_ - 1);
        return region_.start * (in_ - 1) +
               i * (region_.end - region_.start) * (in_ - 1) / (out_ - 1);
      default:
        return half_pixel;
    }
  }

  void AddTaps(float i) {
    if (interpolation_ == Interpolation::kArea) return AddArea(i);
    const float x = Position(i);
    if (coordinates_ == Coordinates::kRegion && !(x >= 0 && x <= in_ - 1)) {
      return;
    }
    if (interpolation_ == Interpolation::kNearest) return Add(Rounded(x), 1);
    const auto whole = static_cast<int64_t>(std::floor(x));
    float fraction = x - std::floor(x);
    if (cubic_steps_ > 0) {
      fraction = std::nearbyint(fraction * cubic_steps_) / cubic_steps_;
    }
    const auto reach = static_cast<int64_t>(std::ceil(radius_));
    for (int64_t k = 1 - reach; k <= reach; ++k) {
      if (exclude_outside_ && (whole + k < 0 || whole + k >= axis_.in))
        continue;
      const float distance =
          std::abs(static_cast<float>(k) - fraction) * narrowing_;
      Add(whole + k, interpolation_ == Interpolation::kCubic
                         ? CubicWeight(distance, cubic_a_)
                         : std::max(1 - distance, 0.0F));
    }
    if (exclude_outside_ || narrowing_ < 1) Normalize(filter_);
  }

  int64_t Rounded(double x) const {
    const double rounded =
        rounding_ == NearestRounding::kHalfDown ? std::ceil(x - 0.5)
        : rounding_ == NearestRounding::kHalfUp ? std::floor(x + 0.5)
        : rounding_ == NearestRounding::kFloor  ? std::floor(x)
                                                : std::ceil(x);
    return static_cast<int64_t>(rounded);
  }

  // The mean over the pixels that output i covers, each by its share.
  void AddArea(float i) {
    const float begin = i * ratio_;
    const float end = (i + 1) * ratio_;
    if (ratio_ == 0) return Add(0, 1);
    for (auto k = static_cast<int64_t>(begin); static_cast<double>(k) < end;
         ++k) {
      const auto left = static_cast<float>(k);
      Add(k, (std::min(left + 1, end) - std::max(left, begin)) / ratio_);
    }
  }

  void Add(int64_t index, float weight) {
    filter_.taps.push_back(
        {std::clamp<int64_t>(index, 0, axis_.in - 1), weight});
  }

  const ops::ResizedAxis axis_;
  const Region region_;
  const Interpolation interpolation_;
  const Coordinates coordinates_;
  const NearestRounding rounding_;
  const float cubic_a_;
  const float cubic_steps_;
  const bool exclude_outside_;
  const bool by_ratio_;
  const float in_;
  const float out_;
  const float ratio_;
  const float narrowing_;  // of distances, which widens the filter
  const float radius_;
  AxisFilter filter_;
};

float RadiusOf(ResampleFilter kind) {
  switch (kind) {
    case ResampleFilter::kGaussian:
      return 1.5;
    case ResampleFilter::kKeysCubic:
    case ResampleFilter::kMitchellCubic:
      return 2;
    case ResampleFilter::kLanczos3:
      return 3;
    case ResampleFilter::kLanczos5:
      return 5;
    default:
      return 1;
  }
}

float WeightOf(ResampleFilter kind, float x) {
  const float radius = RadiusOf(kind);
  if (x >= radius) return 0;
  switch (kind) {
    case ResampleFilter::kBox:
      return x < 0.5F ? 1 : x == 0.5F ? 0.5F : 0;
    case ResampleFilter::kTriangle:
      return 1 - x;
    case ResampleFilter::kKeysCubic:
      return CubicWeight(x, -0.5F);
    case ResampleFilter::kMitchellCubic:
      return x < 1 ? (7.0F / 6 * x - 2) * x * x + 8.0F / 9
                   : ((-7.0F / 18 * x + 2) * x - 10.0F / 3) * x + 16.0F / 9;
    case ResampleFilter::kGaussian:
      return std::exp(-2 * x * x);
    default: {
      const float angle = std::numbers::pi_v<float> * x;
      return x <= 1e-3F ? 1
                        : radius * std::sin(angle) * std::sin(angle / radius) /
                              (angle * angle);
    }
  }
}

}  // namespace

absl::StatusOr<AxisFilter> ResizeFilter(const ops::ResizeAttrs& attrs,
                                        const ops::ResizedAxis& axis,
                                        Region region) {
  return ResizeFilterMaker(attrs, axis, region).Make();
}

absl::StatusOr<AxisFilter> TranslatingFilter(
    const ops::ScaleAndTranslateAttrs& attrs, const ops::ResizedAxis& axis,
    float translation) {
  if (!(axis.scale > 0)) return Invalid("the scales must be positive");
  const auto kind = attrs.filter;
  const auto in = static_cast<float>(axis.in);
  const float step = 1 / axis.scale;
  const float widening = attrs.antialias ? std::max(step, 1.0F) : 1;
  const float radius = RadiusOf(kind) * widening;
  RETURN_IF_ERROR(CheckTaps(axis, std::min(2 * radius + 1, in)));
  const auto inside = [&](float x) {
    return std::min(static_cast<int64_t>(std::clamp(x, 0.0F, in)), axis.in - 1);
  };
  AxisFilter filter{axis.axis, axis.in};
  for (int64_t i = 0; i < axis.out; ++i) {
    const float x = (static_cast<float>(i) + 0.5F) * step - step * translation;
    if (x >= 0 && x <= in) {
      const int64_t last = inside(std::floor(x + radius - 0.5F));
      for (int64_t k = inside(std::ceil(x - radius - 0.5F)); k <= last; ++k) {
        const float distance = std::abs(static_cast<float>(k) + 0.5F - x);
        filter.taps.push_back({k, WeightOf(kind, distance * (1 / widening))});
      }
      Normalize(filter);
    }
    filter.first.push_back(std::ssize(filter.taps));
  }
  return filter;
}

}  // namespace sluice::image
