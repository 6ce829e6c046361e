#include "kernels/widen_float16.h"

#include <utility>

#include "graph/tensor/dtype_dispatch.h"
#include "kernels/registry.h"
#include "kernels/run_kernel.h"
#include "kernels/simd/float16.h"

namespace sluice {
namespace {

void Widen(const Tensor& from, Tensor& to) {
  Dispatch(kHalfTypes, from.dtype(), [&]<typename Half>() {
    simd::Convert(from.data<Half>(), to.mutable_data<float>(), from.size());
  });
}

void Narrow(const Tensor& from, Tensor& to) {
  Dispatch(kHalfTypes, to.dtype(), [&]<typename Half>() {
    simd::Convert(from.data<float>(), to.mutable_data<Half>(), from.size());
  });
}

TensorInfo Widened(const TensorInfo& info) {
  return IsHalf(info.dtype) ? info.As(DType::kFloat32)
         : info.weight      ? info.Type()
                            : info;
}

struct WidenedKernel {
  absl::Status operator()(const KernelContext& context) const {
    std::vector<Tensor> inputs;
    for (int i = 0; i < context.num_inputs(); ++i) {
      const Tensor& input = context.input(i);
      Tensor& wide = inputs.emplace_back(input);
      if (IsHalf(wide.dtype())) {
        ASSIGN_OR_RETURN(wide,
                         context.Temporary(DType::kFloat32, input.shape()));
        Widen(input, wide);
      }
    }
    ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                     RunKernel(kernel, wide_outputs, inputs, context.host()));
    for (int i = 0; i < outputs.size(); ++i) {
      if (IsHalf(dtypes[i])) {
        RETURN_IF_ERROR(
            context.AllocateOutput(i, dtypes[i], outputs[i].shape()));
        Narrow(outputs[i], context.output(i));
      } else {
        RETURN_IF_ERROR(context.SetOutput(i, outputs[i]));
      }
    }
    return absl::OkStatus();
  }

  Kernel kernel;
  std::vector<TensorInfo> wide_outputs;
  std::vector<DType> dtypes;  // of the node's own outputs
};

}  // namespace

bool NeedsWidening(const PrepareContext& context) {
  if (!context.op().is(Op::kWidensFloat16)) return false;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (IsHalf(context.input(i).dtype)) return true;
  }
  for (int i = 0; i < context.num_outputs(); ++i) {
    if (IsHalf(context.output(i).dtype)) return true;
  }
  return false;
}

absl::StatusOr<Kernel> PrepareWidened(const PrepareContext& context) {
  WidenedKernel widened;
  std::vector<TensorInfo> wide_inputs;
  std::vector<const TensorInfo*> inputs;
  wide_inputs.reserve(context.num_inputs());
  for (const TensorInfo* input : context.inputs()) {
    inputs.push_back(&wide_inputs.emplace_back(Widened(*input)));
  }
  for (int i = 0; i < context.num_outputs(); ++i) {
    widened.wide_outputs.push_back(Widened(context.output(i)));
    widened.dtypes.push_back(context.output(i).dtype);
  }
  ASSIGN_OR_RETURN(widened.kernel,
                   PrepareKernel({context.op(), context.operation().attrs,
                                  inputs, widened.wide_outputs}));
  Kernel kernel{.cost_ns = 4 * widened.kernel.cost_ns,
                .splits = widened.kernel.splits};
  kernel.run = std::move(widened);
  return kernel;
}

}  // namespace sluice
