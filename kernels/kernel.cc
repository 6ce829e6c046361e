#include "kernels/kernel.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/hash/hash.h"
#include "kernels/simd/ceil_div.h"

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

void KernelContext::Share(int64_t count, double item_ns, int64_t multiple,
                          KernelHost::Range body) const {
  if (multiple == 1) return host_.ParallelFor(count, item_ns, body);
  host_.ParallelFor(simd::CeilDiv(count, multiple),
                    static_cast<double>(multiple) * item_ns,
                    [&](int64_t begin, int64_t end) {
                      body(begin * multiple, std::min(end * multiple, count));
                    });
}

absl::Status KernelContext::ShareFallible(int64_t count, double item_ns,
                                          int64_t multiple,
                                          FallibleRange body) const {
  std::atomic<bool> failed = false;
  absl::Status failure;
  Share(count, item_ns, multiple, [&](int64_t begin, int64_t end) {
    absl::Status status = body(begin, end);
    if (!status.ok() && !failed.exchange(true)) failure = std::move(status);
  });
  return failure;
}

Kernel EmptyKernel() {
  return {.run = [](const KernelContext&) { return absl::OkStatus(); },
          .cost_ns = 1};
}

PackedInput PrepareContext::Pack(int i, absl::string_view name,
                                 absl::Span<const int64_t> layout,
                                 Packer pack) const {
  // A weight has two or three forms, so 64 bits tell them apart.
  const uint64_t id = absl::HashOf(name, layout);
  packings_->push_back({i, {id, std::move(pack)}});
  return {i, id};
}

absl::Status PrepareContext::UnsupportedDType(DType dtype) const {
  return Unsupported(op_.name, " does not take ", NameOf(dtype));
}

}  // namespace sluice
