#include "sluice/tensor.h"

#include <cmath>
#include <limits>

#include "graph/import/model_source.h"
#include "graph/tensor/tensor_util.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

TEST(TensorTest, ZerosAreAlignedAndZero) {
  ASSERT_OK_AND_ASSIGN(Tensor zeros, Tensor::Zeros(DType::kInt32, {3}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(zeros.data()) % kTensorAlignment, 0);
  EXPECT_TRUE(Near(zeros, Make<int32_t>({3}, {0, 0, 0})));
}

TEST(TensorTest, ViewsShareAndClonesDoNot) {
  float data[] = {1, 2};
  const Tensor view = Tensor::View(data, {2});
  const Tensor clone = view.Clone();
  data[0] = 5;
  EXPECT_EQ(view.values<float>()[0], 5);
  EXPECT_EQ(clone.values<float>()[0], 1);
  EXPECT_TRUE(view.values<int32_t>().empty());
}

TEST(TensorTest, ImpossibleShapesAreRefused) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_TRUE(FailsWith(Tensor::Zeros(DType::kBool, {-1}), "negative"));
  EXPECT_TRUE(FailsWith(Tensor::Zeros(DType::kBool, {kHuge, kHuge}), "limit"));
  EXPECT_TRUE(FailsWith(Tensor::Zeros(DType::kBool, {0, kHuge}), "limit"));
  EXPECT_TRUE(FailsWith(Tensor::Zeros(DType::kBool, Shape(17, 1)), "rank 17"));
  EXPECT_TRUE(FailsWith(Tensor::Scalar(1).Reshaped({2}), "int32[] to [2]"));
}

TEST(TensorTest, Float16RoundsToNearestEven) {
  EXPECT_EQ(Float16(1.0f).bits, 0x3c00);
  EXPECT_EQ(static_cast<float>(Float16(2049.0f)), 2048);
  EXPECT_TRUE(std::isinf(static_cast<float>(Float16(1e6f))));
}

TEST(TensorTest, IntegerScalarsSaturate) {
  EXPECT_EQ(IntAt(ScalarOf(DType::kInt64, 1e30), 0),
            std::numeric_limits<int64_t>::max());
  EXPECT_EQ(IntAt(ScalarOf(DType::kUint8, -3), 0), 0);
}

TEST(UnknownNameTest, SuggestsNearNames) {
  EXPECT_TRUE(FailsWith(UnknownName("input", "imgae", {"image", "mask"}),
                        "did you mean 'image'?"));
  EXPECT_TRUE(FailsWith(UnknownName("input", "zzzzzz", {"image", "mask"}),
                        "the model has 'image', 'mask'"));
}

}  // namespace
}  // namespace sluice
