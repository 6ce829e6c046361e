#include "kernels/run_kernel.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/tensor/own_pages.h"
#include "kernels/registry.h"

namespace sluice {
namespace {

class SerialHost final : public KernelHost {
 public:
  explicit SerialHost(size_t max_bytes) : max_bytes_(max_bytes) {}

  absl::Status Allocate(DType dtype, const Shape& shape,
                        Tensor& tensor) override {
    ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, shape));
    if (bytes > max_bytes_) {
      return absl::ResourceExhaustedError("the result is too large");
    }
    ASSIGN_OR_RETURN(tensor, AllocateOwnPages(dtype, shape));
    return absl::OkStatus();
  }
  void ParallelFor(int64_t count, double item_ns, Range body) override {
    if (count > 0) body(0, count);
  }
  absl::Status Poll() override { return absl::OkStatus(); }
  int threads() const override { return 1; }

 private:
  size_t max_bytes_;
};

absl::Status MakeView(const KernelContext& context, int i,
                      const TensorInfo& type, int64_t offset) {
  const Tensor& whole = context.input(0);
  // An empty view may name an offset that its input does not have.
  const size_t skipped =
      type.size() > 0 ? offset * DTypeSize(whole.dtype()) : 0;
  const char* start = whole.data<char>() + skipped;
  Tensor& output = context.output(i);
  if (output.data() != nullptr) {
    CopyElements(type.dtype, start, output.mutable_data(), type.size());
  } else {
    TensorAccess::SetType(output, type.dtype, type.shape());
    TensorAccess::Bind(output, start, TensorAccess::Owner(whole));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunKernel(const Kernel& kernel, absl::Span<const TensorInfo> types,
                       const KernelContext& context) {
  const bool views = !kernel.view_offsets.empty();
  for (int i = 0; i < types.size(); ++i) {
    if (views) {
      RETURN_IF_ERROR(MakeView(context, i, types[i], kernel.view_offsets[i]));
    } else if (types[i].is_static() && !kernel.allocates) {
      RETURN_IF_ERROR(
          context.AllocateOutput(i, types[i].dtype, types[i].shape()));
    }
  }
  if (kernel.direct) {
    const Tensor& second = context.input(std::min(1, context.num_inputs() - 1));
    kernel.direct(context.input(0).data(), second.data(),
                  context.output().mutable_data(), kernel.direct_n);
    return absl::OkStatus();
  }
  return views || !kernel.run ? absl::OkStatus() : kernel.run(context);
}

absl::StatusOr<std::vector<Tensor>> RunKernel(
    const Kernel& kernel, absl::Span<const TensorInfo> types,
    absl::Span<const Tensor> inputs, KernelHost& host) {
  std::vector<uint32_t> positions(inputs.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<Tensor> outputs(types.size());
  RETURN_IF_ERROR(RunKernel(kernel, types,
                            {host, inputs.data(), positions, outputs.data()}));
  return outputs;
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Op& op, const Attrs& attrs,
                                             absl::Span<const Tensor> inputs,
                                             size_t max_bytes) {
  std::vector<TensorInfo> infos;
  std::vector<const TensorInfo*> pointers;
  infos.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    pointers.push_back(&infos.emplace_back(TensorInfo::Constant(input)));
  }
  ASSIGN_OR_RETURN(const int count, CountOutputs(op, attrs));
  std::vector<TensorInfo> types(count);
  RETURN_IF_ERROR(ApplyShapeRule(op, attrs, pointers, absl::MakeSpan(types)));
  ASSIGN_OR_RETURN(const Kernel kernel,
                   PrepareKernel({op, attrs, pointers, types}));
  SerialHost host(max_bytes);
  return RunKernel(kernel, types, inputs, host);
}

}  // namespace sluice
