#include "scheduler/run/late_kernel.h"

#include "kernels/run_kernel.h"

namespace sluice {

absl::StatusOr<const PreparedNode*> LateKernel::Ready(
    const PreparedGraph& prepared, const Binding& binding, NodeId id,
    const KernelContext& context) {
  if (version_ != binding.version() || !Fits(*prepared.graph[id].op, context)) {
    version_ = 0;
    RETURN_IF_ERROR(Prepare(prepared, binding, id, context));
    version_ = binding.version();
  }
  return &node_;
}

absl::Status LateKernel::Run(const PreparedGraph& prepared,
                             const Binding& binding, NodeId id, uint32_t spent,
                             const KernelContext& context) {
  RETURN_IF_ERROR(Ready(prepared, binding, id, context).status());
  if ((spent & node_.kernel.in_place) != 0) TakeOver(spent, context);
  return RunKernel(node_.kernel, node_.outputs, context);
}

bool LateKernel::Fits(const Op& op, const KernelContext& context) const {
  for (int i = 0; i < context.num_inputs(); ++i) {
    const Tensor& input = context.input(i);
    if (!Admits(inputs_[i], input) ||
        (InMask(op.shape_inputs, i) && !Identical(input, *inputs_[i].value))) {
      return false;
    }
  }
  return true;
}

absl::Status LateKernel::Prepare(const PreparedGraph& prepared,
                                 const Binding& binding, NodeId id,
                                 const KernelContext& context) {
  const Node& node = prepared.graph[id];
  const Work& work = prepared.work[id];
  inputs_.resize(node.inputs.size());
  absl::InlinedVector<const TensorInfo*, 8> inputs;
  for (int i = 0; i < context.num_inputs(); ++i) {
    const Tensor& input = context.input(i);
    const TensorInfo& planned = binding.type(prepared.KindOf(id).inputs[i]);
    if (planned.value || planned.weight) {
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
      node_.Prepare(*node.op, node.attrs, inputs, std::ssize(node.outputs)));
  return node_.Pack(work.weights);
}

// Gives the output the bytes of a spent input, if the kernel allows it.
void LateKernel::TakeOver(uint32_t spent, const KernelContext& context) const {
  const TensorInfo& type = node_.outputs[0];
  const auto lines_up = [&](int i) {
    const Tensor& input = context.input(i);
    return InMask(node_.kernel.in_place, i) && input.size() == type.size() &&
           DTypeSize(input.dtype()) == DTypeSize(type.dtype);
  };
  Tensor& output = context.output();
  for (int i = 0; output.data() == nullptr && i < context.num_inputs(); ++i) {
    const Tensor& input = context.input(i);
    bool free = InMask(spent, i) && IsPlain(input.dtype()) &&
                IsPlain(type.dtype) && TensorAccess::IsUnshared(input);
    for (int j = 0; free && j < context.num_inputs(); ++j) {
      free = context.input(j).data() != input.data() || lines_up(j);
    }
    if (!free) continue;
    TensorAccess::SetType(output, type.dtype, type.shape());
    TensorAccess::Bind(output, input.data(), TensorAccess::Owner(input));
  }
}

}  // namespace sluice
