#include "graph/ops/random/random.h"

#include <cmath>
#include <memory>

#include "graph/tensor/tensor_util.h"
#include "tests/support/tensors.h"

namespace sluice::kernel_test {
namespace {

TEST(RandomTest, StreamsRepeatOnlyWithTheirSeed) {
  const auto draw = [](const std::shared_ptr<ops::RandomState>& stream) {
    return Apply(ops::kRandomUniform(
                     {.dtype = DType::kFloat32, .stream = stream}),
                 {Tensor::Vector<int64_t>({8})})
        .value();
  };
  const auto stream = ops::RandomStream(7);
  const Tensor first = draw(stream);
  EXPECT_FALSE(Identical(draw(stream), first));
  EXPECT_TRUE(Identical(draw(ops::RandomStream(7)), first));
  EXPECT_FALSE(
      Identical(draw(ops::RandomStream(0)), draw(ops::RandomStream(0))));
}

TEST(RandomTest, TruncatedNormalsStayWithinTwoDeviations) {
  const Tensor x = Apply(ops::kRandomNormal({.dtype = DType::kFloat64,
                                             .truncated = true,
                                             .stream = ops::RandomStream(1)}),
                         {Tensor::Vector<int64_t>({10'001})})
                       .value();
  double squares = 0;
  for (const double value : x.values<double>()) {
    ASSERT_LT(std::abs(value), 2);
    squares += value * value;
  }
  EXPECT_NEAR(squares / 10'001, 0.7737, 0.03);
}

}  // namespace
}  // namespace sluice::kernel_test
