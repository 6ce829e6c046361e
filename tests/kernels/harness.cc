#include "tests/kernels/harness.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numbers>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/linalg/epilogue.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/quantized/integer_products.h"
#include "graph/ops/quantized/narrow.h"
#include "graph/tensor/dtype_dispatch.h"
#include "hwy/targets.h"
#include "kernels/prepared_node.h"
#include "kernels/registry.h"
#include "kernels/run_kernel.h"
#include "kernels/simd/narrow_gemm.h"
#include "tests/kernels/all_tiles.h"

namespace sluice::kernel_test {
namespace {

// Claims several threads, and hands out single items from the last to the
// first. New memory holds NaNs.
class BackwardHost final : public KernelHost {
 public:
  explicit BackwardHost(int threads)
      : KernelHost(/*least_split_ns=*/0), threads_(threads) {}

  absl::Status Allocate(DType dtype, const Shape& shape,
                        Tensor& tensor) override {
    ASSIGN_OR_RETURN(tensor, AllocateTensor(dtype, shape));
    std::fill_n(tensor.mutable_data<uint8_t>(), tensor.bytes(), 0xFF);
    return absl::OkStatus();
  }
  void ParallelFor(int64_t count, double, Range body) override {
    const int64_t step = threads_ == 1 ? count : threads_ - 1;
    for (int64_t end = count; end > 0; end -= step) {
      body(std::max<int64_t>(end - step, 0), end);
    }
  }
  absl::Status Poll() override { return absl::OkStatus(); }
  int threads() const override { return threads_; }

 private:
  int threads_;
};

// Hands out parallel work in short ranges, last first.
class ChoppingHost final : public KernelHost {
 public:
  ChoppingHost() : KernelHost(/*least_split_ns=*/0) {}

  absl::Status Allocate(DType dtype, const Shape& shape,
                        Tensor& tensor) override {
    ASSIGN_OR_RETURN(tensor, AllocateTensor(dtype, shape));
    return absl::OkStatus();
  }
  void ParallelFor(int64_t count, double, Range body) override {
    for (int64_t end = count; end > 0; end -= 7) {
      body(std::max<int64_t>(end - 7, 0), end);
    }
  }
  absl::Status Poll() override { return absl::OkStatus(); }
  int threads() const override { return 2; }
};

// A copy that starts off any vector boundary and ends where its block does, so
// that AddressSanitizer sees a read past it.
Tensor Misaligned(const Tensor& tensor) {
  const size_t skip = DTypeSize(tensor.dtype());
  const std::shared_ptr<char[]> block(new char[skip + tensor.bytes()]);
  CopyElements(tensor.dtype(), tensor.data(), block.get() + skip,
               tensor.size());
  return Tensor::View(tensor.dtype(), block.get() + skip, tensor.shape(),
                      block);
}

absl::StatusOr<Tensor> Run(const Case& test, bool constants, int threads) {
  const Op& op = *test.operation.op;
  const Attrs& attrs = test.operation.attrs;
  std::vector<Tensor> inputs;
  std::vector<TensorInfo> infos;
  std::vector<const TensorInfo*> pointers;
  std::vector<std::shared_ptr<Weight>> weights;
  infos.reserve(test.inputs.size());
  for (const Tensor& input : test.inputs) {
    infos.push_back(
        TensorInfo::Constant(inputs.emplace_back(Misaligned(input))));
    if (!constants && !InMask(op.shape_inputs, pointers.size())) {
      infos.back().value = nullptr;
    }
    weights.emplace_back();
    if (TakesAsWeight(op, std::ssize(pointers), infos.back())) {
      weights.back() = std::make_shared<Weight>(inputs.back());
      infos.back() = WeightInfo(weights.back());
      inputs.back() = HandleOf(*weights.back());
    }
    pointers.push_back(&infos.back());
  }
  PreparedNode node;
  RETURN_IF_ERROR(node.Prepare(op, attrs, pointers, /*num_outputs=*/1));
  RETURN_IF_ERROR(node.Pack(weights));
  const Kernel& kernel = node.kernel;
  const TensorInfo& type = node.outputs[0];
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] && !Identical(weights[i]->Read().value(), test.inputs[i])) {
      return absl::DataLossError(
          "a weight does not come back from its packed form");
    }
  }
  Tensor output;
  for (int i = 0; i < inputs.size() && threads > 1; ++i) {
    if (InMask(kernel.in_place, i) && !weights[i] &&
        inputs[i].size() == type.size() &&
        DTypeSize(inputs[i].dtype()) == DTypeSize(type.dtype)) {
      output = Tensor::View(type.dtype, inputs[i].data(), type.shape(),
                            TensorAccess::Owner(inputs[i]));
    }
  }
  std::vector<uint32_t> slots(inputs.size());
  std::iota(slots.begin(), slots.end(), 0);
  BackwardHost host(threads);
  RETURN_IF_ERROR(
      RunKernel(kernel, {&type, 1}, {host, inputs.data(), slots, &output}));
  return output;
}

double Activate(const Activation& activation, double x) {
  switch (activation.kind) {
    case Activation::kNone:
      return x;
    case Activation::kClamp:
      return std::clamp<double>(x, activation.alpha, activation.beta);
    case Activation::kLeakyRelu:
      return x < 0 ? activation.alpha * x : x;
    case Activation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::kTanh:
      return std::tanh(x);
    case Activation::kSwish:
      return x / (1 + std::exp(-x));
    case Activation::kHardSigmoid:
      return std::clamp(activation.alpha * x + activation.beta, 0.0, 1.0);
    case Activation::kHardSwish:
      return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Activation::kGelu:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::kGeluTanh:
      return x / 2 *
             (1 + std::tanh(std::sqrt(2 / std::numbers::pi) *
                            (x + 0.044715 * x * x * x)));
  }
  return x;
}

ops::EpilogueAttrs& EpilogueOf(Operation& product) {
  if (product.op == &ops::kConv)
    return product.attrs.Edit<ops::ConvAttrs>().epilogue;
  if (product.op == &ops::kMatMul)
    return product.attrs.Edit<ops::MatMulAttrs>().epilogue;
  if (product.op == &ops::kNarrowMatMul)
    return product.attrs.Edit<ops::NarrowMatMulAttrs>().epilogue;
  return product.attrs.Edit<ops::IntegerMatMulAttrs>().epilogue;
}

void ExpectNear(const Tensor& result, const Case& test, double tolerance) {
  ASSERT_EQ(result.shape(), test.shape);
  if (IsInteger(result.dtype())) tolerance = 0;
  const std::vector<double> got = Doubles(result);
  for (size_t i = 0; i < got.size(); ++i) {
    const double want = test.want[i];
    const bool near =
        std::isfinite(want)
            ? std::abs(got[i] - want) <= tolerance * (1 + std::abs(want))
            : got[i] == want || (std::isnan(want) && std::isnan(got[i]));
    if (!near) FAIL() << "element " << i << ": " << got[i] << " for " << want;
  }
}

}  // namespace

Tensor Dice::Fill(DType dtype, const Shape& shape) {
  Tensor tensor = Tensor::Zeros(dtype, shape).value();
  Dispatch(kRealTypes, dtype, [&]<typename T>() {
    std::generate_n(tensor.mutable_data<T>(), tensor.size(), [&] {
      const auto bits = static_cast<int32_t>(engine_());
      return IsFloat(dtype) ? static_cast<T>(bits / 0x1p31)
                            : static_cast<T>(bits >> 24);
    });
  });
  return tensor;
}

std::vector<double> Doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = DoubleAt(tensor, i);
  return values;
}

void ForEachIndex(const Shape& shape,
                  absl::FunctionRef<void(const Shape&)> visit) {
  Shape index(shape.size());
  for (int64_t left = NumElements(shape); left > 0; --left) {
    visit(index);
    for (size_t i = shape.size(); i-- > 0 && ++index[i] == shape[i];) {
      index[i] = 0;
    }
  }
}

int64_t Position(const Shape& shape, const Shape& index) {
  const int64_t* at = index.data() + index.size() - shape.size();
  int64_t position = 0;
  for (const int64_t dim : shape) position = position * dim + *at++ % dim;
  return position;
}

void AddEpilogue(Dice& dice, Case& test) {
  const ops::EpilogueAttrs epilogue = {
      dice.Flip() || test.operation.op == &ops::kIntegerMatMul,
      dice.Flip(),
      dice.Flip(),
      {static_cast<Activation::Kind>(
           dice.Roll(0, dice.Flip() ? Activation::kClamp : Activation::kLast)),
       0.25F, 0.75F}};
  EpilogueOf(test.operation) = epilogue;
  const auto apply = [&](const Shape& shape, auto combine) {
    const Tensor& operand =
        test.inputs.emplace_back(dice.Fill(DType::kFloat32, shape));
    for (size_t i = 0; i < test.want.size(); ++i) {
      test.want[i] =
          combine(test.want[i], operand.data<float>()[i % operand.size()]);
    }
  };
  if (epilogue.scale) apply({test.shape.back()}, std::multiplies<>());
  if (epilogue.bias) apply({test.shape.back()}, std::plus<>());
  if (epilogue.residual) apply(test.shape, std::plus<>());
  for (double& value : test.want) value = Activate(epilogue.activation, value);
}

void OnEveryTarget(absl::FunctionRef<void()> test) {
  const absl::Cleanup restore = [] { hwy::SetSupportedTargetsForTest(0); };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
}

void Check(const Case& test, double tolerance) {
  const absl::Cleanup restore = [] {
    hwy::SetSupportedTargetsForTest(0);
    simd::ForceTiles(nullptr);
  };
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  const absl::Span<const simd::Tiles> rows = AllTiles();
  for (size_t i = 0; i < std::max(targets.size(), rows.size()); ++i) {
    const int64_t target = targets[i % targets.size()];
    const simd::Tiles& tiles = rows[i % rows.size()];
    SCOPED_TRACE(
        absl::StrCat(hwy::TargetName(target), " and tiles for ", tiles.name));
    hwy::SetSupportedTargetsForTest(target);
    simd::ForceTiles(&tiles);
    for (const bool constants : {true, false}) {
      ASSERT_OK_AND_ASSIGN(const Tensor result, Run(test, constants, 1));
      ASSERT_NO_FATAL_FAILURE(ExpectNear(result, test, tolerance));
      const int threads = constants ? 2 : 3;
      ASSERT_OK_AND_ASSIGN(const Tensor split, Run(test, constants, threads));
      ASSERT_TRUE(Identical(result, split)) << threads << " threads";
    }
  }
}

absl::StatusOr<Tensor> RunChopped(const Operation& operation,
                                  const std::vector<Tensor>& inputs) {
  const Op& op = *operation.op;
  const Attrs& attrs = operation.attrs;
  std::vector<TensorInfo> infos(inputs.size());
  std::vector<const TensorInfo*> pointers;
  for (int i = 0; i < inputs.size(); ++i) {
    infos[i] = TensorInfo::Constant(inputs[i]);
    if (!InMask(op.shape_inputs, i)) infos[i].value = nullptr;
    pointers.push_back(&infos[i]);
  }
  std::vector<TensorInfo> types(CountOutputs(op, attrs).value());
  RETURN_IF_ERROR(ApplyShapeRule(op, attrs, pointers, absl::MakeSpan(types)));
  ASSIGN_OR_RETURN(const Kernel kernel,
                   PrepareKernel({op, attrs, pointers, types}));
  ChoppingHost host;
  ASSIGN_OR_RETURN(const auto outputs, RunKernel(kernel, types, inputs, host));
  return outputs.back();
}

}  // namespace sluice::kernel_test
