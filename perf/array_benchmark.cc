// Kernels that move data, on one thread. The large cases report the bytes that
// they write; the tiny ones show the cost of a node in a loop body.

#include <benchmark/benchmark.h>

#include <numeric>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/image/image.h"
#include "graph/ops/signal/signal.h"
#include "kernels/registry.h"
#include "kernels/run_kernel.h"

namespace sluice {
namespace {

class OneThread final : public KernelHost {
 public:
  absl::Status Allocate(DType dtype, const Shape& shape,
                        Tensor& tensor) override {
    ASSIGN_OR_RETURN(tensor, AllocateTensor(dtype, shape));
    return absl::OkStatus();
  }
  void ParallelFor(int64_t count, double, Range body) override {
    body(0, count);
  }
  absl::Status Poll() override { return absl::OkStatus(); }
  int threads() const override { return 1; }
};

Tensor Floats(const Shape& shape) {
  return *Tensor::Zeros(DType::kFloat32, shape);
}
Tensor Ints(const Shape& values) { return Tensor::Vector<int64_t>(values); }

// Only the shape inputs are constant.
void Array(benchmark::State& state, const Operation& operation,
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
  TensorInfo type;
  DescribeOutputs(op, attrs, pointers, {&type, 1});
  const Kernel kernel =
      PrepareKernel({op, attrs, pointers, {&type, 1}}).value();
  OneThread host;
  Tensor y = RunKernel(kernel, {type}, inputs, host).value()[0];
  std::vector<uint32_t> slots(inputs.size());
  std::iota(slots.begin(), slots.end(), 0);
  for (auto _ : state) {
    benchmark::DoNotOptimize(kernel.run({host, inputs.data(), slots, &y}));
  }
  state.SetBytesProcessed(state.iterations() * y.bytes());
}

BENCHMARK_CAPTURE(Array, tiny_index, ops::kGather,
                  {Floats({50, 16}), Ints({7})});
BENCHMARK_CAPTURE(Array, tiny_concat, ops::kConcat({.axis = 1}),
                  {Floats({1, 16}), Floats({1, 8})});
BENCHMARK_CAPTURE(Array, tiny_transpose, ops::kTranspose, {Floats({4, 4})});
BENCHMARK_CAPTURE(Array, tiny_varying_slice, ops::kSlice,
                  {Floats({50, 16}), Ints({3}), Ints({5})});
BENCHMARK_CAPTURE(Array, image_to_channels_last, ops::kTranspose,
                  {Floats({3, 224 * 224})});
BENCHMARK_CAPTURE(Array, transpose_square, ops::kTranspose,
                  {Floats({512, 512})});
BENCHMARK_CAPTURE(Array, transpose_features, ops::kTranspose,
                  {Floats({56 * 56, 96})});
BENCHMARK_CAPTURE(Array, split_heads, ops::kTranspose,
                  {Floats({128, 12, 32}), Ints({1, 0, 2})});
BENCHMARK_CAPTURE(Array, concat_channels, ops::kConcat({.axis = 1}),
                  {Floats({3136, 32}), Floats({3136, 32})});
BENCHMARK_CAPTURE(Array, concat_columns, ops::kConcat({.axis = 1}),
                  std::vector(8, Floats({20'000, 1})));
BENCHMARK_CAPTURE(Array, pad_image, ops::kPad,
                  {Floats({56, 56, 64}),
                   *Ints({1, 1, 1, 1, 0, 0}).Reshaped({3, 2})});
BENCHMARK_CAPTURE(Array, upsample_nearest, ops::kResize,
                  {Floats({28, 28, 64}), Ints({56, 56, 64})});
BENCHMARK_CAPTURE(Array, resize_photo,
                  ops::kResize({.interpolation = ops::Interpolation::kLinear}),
                  {Floats({480, 640, 3}), Ints({224, 224, 3})});
BENCHMARK_CAPTURE(Array, real_fft_1024, ops::kFft({.one_sided = true}),
                  {Floats({64, 1024})});

}  // namespace
}  // namespace sluice
