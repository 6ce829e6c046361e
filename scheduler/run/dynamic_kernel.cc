#include "scheduler/run/dynamic_kernel.h"

#include "graph/base/fork.h"
#include "kernels/registry.h"
#include "kernels/run_kernel.h"

namespace sluice {

absl::Status DynamicKernel::Run(const Graph& graph, const Node& node,
                                WeightCache* weights,
                                const KernelContext& context) {
  if (!Fits(node, context))
    RETURN_IF_ERROR(Prepare(graph, node, weights, context));
  return RunKernel(kernel_, outputs_, context);
}

bool DynamicKernel::Fits(const Node& node, const KernelContext& context) const {
  if (!prepared_) return false;
  for (int i = 0; i < context.num_inputs(); ++i) {
    const Tensor& input = context.input(i);
    if (input.dtype() != inputs_[i].dtype || input.shape() != inputs_[i].dims ||
        (InMask(node.op->shape_inputs, i) &&
         !Identical(input, *inputs_[i].value))) {
      return false;
    }
  }
  return true;
}

absl::Status DynamicKernel::Prepare(const Graph& graph, const Node& node,
                                    WeightCache* weights,
                                    const KernelContext& context) {
  const ForkShield shield;  // Preparing may fill the model's WeightCache.
  prepared_ = false;
  inputs_.resize(node.inputs.size());
  outputs_.resize(node.outputs.size());
  absl::InlinedVector<const TensorInfo*, 8> inputs;
  for (int i = 0; i < context.num_inputs(); ++i) {
    const Tensor& input = context.input(i);
    const TensorInfo& planned = graph.info(node.inputs[i]);
    if (planned.value) {
      inputs_[i] = planned;
    } else if (InMask(node.op->shape_inputs, i)) {
      inputs_[i] = TensorInfo::Constant(input.Clone());
    } else {
      inputs_[i] = TensorInfo::Of(input.dtype(), input.shape());
      inputs_[i].element = planned.element;
    }
    inputs.push_back(&inputs_[i]);
  }
  RETURN_IF_ERROR(
      ApplyShapeRule(*node.op, node.attrs, inputs, absl::MakeSpan(outputs_)));
  ASSIGN_OR_RETURN(kernel_, PrepareKernel({*node.op, node.attrs, inputs,
                                           outputs_, weights}));
  prepared_ = true;
  return absl::OkStatus();
}

}  // namespace sluice
