#include "graph/ops/state/variable.h"

#include <gtest/gtest.h>

#include <memory>

#include "tests/support/tensors.h"

namespace sluice {
namespace {

TEST(VariableTest, ATermThatWouldBroadcastIsRefusedAndChangesNothing) {
  const Tensor value = RandomFloats({2, 1}, 1);
  const auto variable = std::make_shared<Variable>(
      "v", TensorInfo::Of(DType::kFloat32, value.shape()));
  ASSERT_TRUE(variable->Assign(value.Clone()).ok());
  const Tensor handle = Tensor::Scalar<ObjectPtr>(variable);
  for (const auto update :
       {ops::VariableUpdate::kAdd, ops::VariableUpdate::kSub}) {
    for (const Shape& shape : {Shape{1, 1}, Shape{}}) {
      EXPECT_TRUE(FailsWith(Apply(ops::kUpdateVariable({.update = update}),
                                  {handle, RandomFloats(shape, 2)}),
                            "cannot update a variable of float32[2,1]"));
    }
  }
  EXPECT_TRUE(Identical(variable->Read().value(), value));
}

}  // namespace
}  // namespace sluice
