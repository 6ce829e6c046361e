#include "kernels/widen_float16.h"

#include <utility>

#include "kernels/registry.h"
#include "kernels/run_kernel.h"
#include "kernels/simd/float16.h"

namespace sluice {
namespace {

template <typename From, typename To>
void Convert(const Tensor& from, Tensor& to) {
  simd::Convert(from.data<From>(), to.mutable_data<To>(), from.size());
}

TensorInfo Widened(const TensorInfo& info) {
  return info.dtype == DType::kFloat16 ? info.As(DType::kFloat32)
         : info.weight                 ? info.Type()
                                       : info;
}

struct WidenedKernel {
  absl::Status operator()(const KernelContext& context) const {
    std::vector<Tensor> inputs;
    for (int i = 0; i < context.num_inputs(); ++i) {
      const Tensor& input = context.input(i);
      Tensor& wide = inputs.emplace_back(input);
      if (wide.dtype() == DType::kFloat16) {
        ASSIGN_OR_RETURN(wide,
                         context.Temporary(DType::kFloat32, input.shape()));
        Convert<Float16, float>(input, wide);
      }
    }
    ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                     RunKernel(kernel, wide_outputs, inputs, context.host()));
    for (int i = 0; i < outputs.size(); ++i) {
      if (narrow[i]) {
        RETURN_IF_ERROR(
            context.AllocateOutput(i, DType::kFloat16, outputs[i].shape()));
        Convert<float, Float16>(outputs[i], context.output(i));
      } else {
        RETURN_IF_ERROR(context.SetOutput(i, outputs[i]));
      }
    }
    return absl::OkStatus();
  }

  Kernel kernel;
  std::vector<TensorInfo> wide_outputs;
  std::vector<bool> narrow;
};

}  // namespace

bool NeedsWidening(const PrepareContext& context) {
  if (!context.op().is(Op::kWidensFloat16)) return false;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (context.input(i).dtype == DType::kFloat16) return true;
  }
  for (int i = 0; i < context.num_outputs(); ++i) {
    if (context.output(i).dtype == DType::kFloat16) return true;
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
    widened.narrow.push_back(context.output(i).dtype == DType::kFloat16);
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
