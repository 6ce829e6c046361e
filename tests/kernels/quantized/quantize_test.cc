#include "graph/ops/quantized/quantize.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "tests/kernels/harness.h"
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
  kernel_test::OnEveryTarget([&] {
    for (size_t length = 0; length <= x.size(); ++length) {
      CheckQuantize<uint8_t>(absl::MakeSpan(x).first(length), 7);
      CheckQuantize<int8_t>(absl::MakeSpan(x).first(length), -3);
      CheckDynamicQuantize(absl::MakeSpan(x).subspan(4, length));
    }
  });
}

TEST(QuantizeTest, DequantizesAlongAnyAxisWithOrWithoutBlocks) {
  kernel_test::Dice dice(1);
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t outer = dice.Pick({1, 3});
    const int64_t length = dice.Pick({2, 37});
    const int64_t inner = dice.Pick({1, 11});
    const int64_t block = dice.Pick({0, 0, 1, 16});
    const int64_t blocks = block == 0 ? length : (length + block - 1) / block;
    const Shape shape =
        block == 0 ? Shape{length} : Shape{outer, blocks, inner};
    const DType dtype = dice.Flip() ? DType::kInt8 : DType::kUint8;
    const Tensor x = dice.Fill(dtype, {outer, length, inner});
    const Tensor scales = dice.Fill(DType::kFloat32, shape);
    const Tensor zeros = dice.Fill(dtype, dice.Flip() ? shape : Shape());
    kernel_test::Case test = {
        ops::kDequantizeAlong({.axis = 1, .block = block}),
        {x, scales, zeros},
        x.shape()};
    for (int64_t i = 0; i < x.size(); ++i) {
      const int64_t index = i / inner % length;
      const int64_t at =
          block == 0 ? index
                     : (i / inner / length * blocks + index / block) * inner +
                           i % inner;
      test.want.push_back(
          (DoubleAt(x, i) - DoubleAt(zeros, at % zeros.size())) *
          DoubleAt(scales, at));
    }
    kernel_test::Check(test);
  }
}

TEST(QuantizeTest, RefusesAZeroPointThatIsNotAByte) {
  const Tensor one = Tensor::Scalar(1.0F);
  EXPECT_TRUE(FailsWith(Apply(ops::kQuantize, {one, one, one}), "zero point"));
}

}  // namespace
}  // namespace sluice
