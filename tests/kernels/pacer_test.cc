// Kernels that can run long notice that their run has stopped.

#include "kernels/pacer.h"

#include <algorithm>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/image/image.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/random/random.h"
#include "graph/ops/signal/signal.h"
#include "graph/ops/sparse/sparse.h"
#include "graph/ops/text/text.h"
#include "kernels/registry.h"
#include "kernels/run_kernel.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

// Its run stops when it is polled for the `patience`th time.
class Host final : public KernelHost {
 public:
  explicit Host(int patience) : patience_(patience) {}

  absl::Status Allocate(DType dtype, const Shape& shape,
                        Tensor& tensor) override {
    ASSIGN_OR_RETURN(tensor, AllocateTensor(dtype, shape));
    return absl::OkStatus();
  }
  void ParallelFor(int64_t count, double, Range body) override {
    body(0, count);
  }
  absl::Status Poll() override {
    return --patience_ > 0 ? absl::OkStatus() : absl::CancelledError();
  }
  int threads() const override { return 1; }

 private:
  int patience_;
};

// Also checks that the interruption leaves no mark on the kernel's next run.
void ExpectStops(const Operation& operation,
                 const std::vector<Tensor>& inputs) {
  const Op& op = *operation.op;
  const Attrs& attrs = operation.attrs;
  SCOPED_TRACE(op.name);
  std::vector<TensorInfo> infos;
  std::vector<const TensorInfo*> pointers;
  infos.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    pointers.push_back(&infos.emplace_back(TensorInfo::Constant(input)));
  }
  std::vector<TensorInfo> types(CountOutputs(op, attrs).value());
  ASSERT_OK(ApplyShapeRule(op, attrs, pointers, absl::MakeSpan(types)));
  ASSERT_OK_AND_ASSIGN(const Kernel kernel,
                       PrepareKernel({op, attrs, pointers, types}));
  Host impatient(3);
  EXPECT_THROW(RunKernel(kernel, types, inputs, impatient).IgnoreError(),
               Interrupted);
  Host patient(1 << 30);
  ASSERT_OK_AND_ASSIGN(const auto outputs,
                       RunKernel(kernel, types, inputs, patient));
  EXPECT_TRUE(Near(Apply(operation, inputs), outputs[0], 0));
}

Tensor Int(int64_t value) { return Tensor::Scalar(value); }
Tensor Zeros(DType dtype, const Shape& shape) {
  return Tensor::Zeros(dtype, shape).value();
}

TEST(PacerTest, SortsStop) {
  const Tensor x = RandomFloats({20'000}, 1);
  ExpectStops(ops::kTopK, {x, Int(x.size())});
  ExpectStops(ops::kUnique, {x});
  ExpectStops(ops::kSetDifference, {x, RandomFloats({1000}, 2)});
  ExpectStops(ops::kSparseOrder, {Zeros(DType::kInt64, {20'000, 2})});
}

TEST(PacerTest, OneTransformStops) {
  ExpectStops(ops::kFft, {RandomFloats({1 << 16}, 1)});
  ExpectStops(ops::kFft, {RandomFloats({10'007}, 1)});
}

TEST(PacerTest, AccumulationsStop) {
  ExpectStops(ops::kCumSum, {RandomFloats({400'000}, 1), Int(0)});
  ExpectStops(ops::kSegmentSum,
              {RandomFloats({50'000}, 1), Zeros(DType::kInt64, {50'000})});
}

TEST(PacerTest, DrawingStops) {
  ExpectStops(ops::kSeededNormal({.dtype = DType::kFloat32}),
              {Tensor::Vector<int64_t>({100'000}), Zeros(DType::kUint64, {3})});
}

TEST(PacerTest, WorkOnFewBoxesStops) {
  ExpectStops(ops::kNonMaxSuppression,
              {RandomFloats({1000, 4}, 1), RandomFloats({1000}, 2), Int(1000),
               Tensor::Scalar(1.0F), Tensor::Scalar(-2.0F)});
  ExpectStops(ops::kRoiAlign, {RandomFloats({1, 2, 2, 1}, 1),
                               Make<float>({1, 4}, {0, 0, 300, 300}),
                               Zeros(DType::kInt64, {1})});
}

TEST(PacerTest, StringKernelsStop) {
  Tensor texts = Zeros(DType::kString, {8});
  std::fill_n(texts.mutable_data<std::string>(), texts.size(),
              std::string(100'000, 'a'));
  ExpectStops(ops::kRegexMatch, {texts, Tensor::Scalar<std::string>("a*")});
  ExpectStops(ops::kStringJoin, {texts, texts});
  ExpectStops(ops::kFormatNumber, {RandomFloats({2000}, 1)});
}

}  // namespace
}  // namespace sluice
