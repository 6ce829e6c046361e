#include <complex>
#include <numbers>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/signal/signal.h"
#include "tests/kernels/harness.h"

namespace sluice::kernel_test {
namespace {

TEST(FftTest, EveryShortLengthMatchesTheDefinition) {
  for (int64_t n = 1; n <= 70; ++n) {
    SCOPED_TRACE(n);
    const Tensor x = RandomFloats({n, 2}, n);
    std::vector<float> want;
    for (int64_t k = 0; k < 2 * n; ++k) {
      std::complex<double> bin;
      for (int64_t i = 0; i < n; ++i) {
        bin += DoubleAt(x, 2 * i + k % 2) *
               std::polar(1.0, -2 * std::numbers::pi * i * (k >> 1) / n);
      }
      want.insert(want.end(), {static_cast<float>(bin.real()),
                               static_cast<float>(bin.imag())});
    }
    ASSERT_OK_AND_ASSIGN(const Tensor bins,
                         RunChopped(ops::kFft({.axis = 0}), {x}));
    EXPECT_TRUE(Near(Apply(ops::kBitcast({.dtype = DType::kFloat32}), {bins}),
                     Make<float>({n, 2, 2}, want)));
    EXPECT_TRUE(Near(
        Apply(ops::kInverseRealFft({.axis = 0}), {bins, Tensor::Scalar(n)}),
        x));
  }
}

}  // namespace
}  // namespace sluice::kernel_test
