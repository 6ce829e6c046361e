#include "graph/ops/quantized/quantize.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "hwy/targets.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <typename T>
Tensor Reference(absl::Span<const float> x, float scale, T zero) {
  std::vector<T> y;
  for (const float value : x) {
    const float rounded = std::nearbyint(value / scale) + zero;
    y.push_back(std::fmin(std::fmax(rounded, std::numeric_limits<T>::min()),
                          std::numeric_limits<T>::max()));
  }
  return Tensor::Vector<T>(y);
}

template <typename T>
void CheckQuantize(absl::Span<const float> x, T zero) {
  EXPECT_TRUE(Near(
      Apply(ops::kQuantize,
            {Tensor::Vector(x), Tensor::Scalar(2.0F), Tensor::Scalar(zero)}),
      Reference(x, 2, zero)));
}

void CheckDynamicQuantize(absl::Span<const float> x) {
  float low = 0;
  float high = 0;
  for (const float value : x) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }
  const float scale = low == high ? 1 : (high - low) / 255;
  const auto zero = static_cast<uint8_t>(std::nearbyint(-low / scale));
  const Tensor wanted[] = {Reference(x, scale, zero), Tensor::Scalar(scale),
                           Tensor::Scalar(zero)};
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(Near(Apply(ops::kDynamicQuantize, {Tensor::Vector(x)}, i),
                     wanted[i], 0));
  }
}

TEST(QuantizeTest, MatchesScalarCodeAtEveryLengthOnEveryTarget) {
  std::vector<float> x = {kInfinity, -kInfinity, 1e30F, -1e30F, kNan};
  for (int i = 0; i < 70; ++i) x.push_back(i * (i % 2 ? 9.0F : -7.0F));
  const absl::Cleanup restore = [] { hwy::SetSupportedTargetsForTest(0); };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (size_t length = 0; length <= x.size(); ++length) {
      CheckQuantize<uint8_t>(absl::MakeSpan(x).first(length), 7);
      CheckQuantize<int8_t>(absl::MakeSpan(x).first(length), -3);
      CheckDynamicQuantize(absl::MakeSpan(x).subspan(4, length));
    }
  }
}

TEST(QuantizeTest, RefusesAZeroPointThatIsNotAByte) {
  const Tensor one = Tensor::Scalar(1.0F);
  EXPECT_TRUE(FailsWith(Apply(ops::kQuantize, {one, one, one}), "zero point"));
}

}  // namespace
}  // namespace sluice
