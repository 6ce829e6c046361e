#include "kernels/kernel.h"

#include "kernels/weight_cache.h"

namespace sluice {

absl::Status KernelContext::AllocateOutput(int i, DType dtype,
                                           const Shape& shape) const {
  Tensor& output = outputs_[i];
  if (output.data() == nullptr) return host_.Allocate(dtype, shape, output);
  if (output.dtype() == dtype && output.shape() == shape) {
    return absl::OkStatus();
  }
  return Invalid("output ", i, " is ", NameOf(dtype), ShapeString(shape),
                 ", but must be ", output.TypeString());
}

absl::Status KernelContext::SetOutput(int i, const Tensor& value) const {
  if (outputs_[i].data() == nullptr && TensorAccess::Owner(value)) {
    outputs_[i] = value;
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(AllocateOutput(i, value.dtype(), value.shape()));
  CopyElements(value.dtype(), value.data(), outputs_[i].mutable_data(),
               value.size());
  return absl::OkStatus();
}

absl::StatusOr<Tensor> KernelContext::Temporary(DType dtype,
                                                const Shape& shape) const {
  Tensor tensor;
  RETURN_IF_ERROR(host_.Allocate(dtype, shape, tensor));
  return tensor;
}

absl::StatusOr<Tensor> KernelContext::Retain(const Tensor& tensor) const {
  // Feeds and tensors in the arena have no owner.
  if (TensorAccess::Owner(tensor)) return tensor;
  ASSIGN_OR_RETURN(Tensor copy, Temporary(tensor.dtype(), tensor.shape()));
  CopyElements(tensor.dtype(), tensor.data(), copy.mutable_data(),
               tensor.size());
  return copy;
}

absl::StatusOr<Tensor> PrepareContext::Packed(
    std::initializer_list<const Tensor*> sources, absl::string_view layout,
    Pack pack) const {
  return weights_ ? weights_->FindOrPack(sources, layout, pack) : pack();
}

absl::Status PrepareContext::UnsupportedDType(DType dtype) const {
  return Unsupported(op_.name, " does not take ", NameOf(dtype));
}

}  // namespace sluice
