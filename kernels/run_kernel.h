#ifndef KERNELS_RUN_KERNEL_H_
#define KERNELS_RUN_KERNEL_H_

#include <vector>

#include "kernels/kernel.h"

namespace sluice {

// Runs a prepared kernel of any form. Outputs without data are first given the
// `types` that the shape rule found, as views or from the host.
absl::Status RunKernel(const Kernel& kernel, absl::Span<const TensorInfo> types,
                       const KernelContext& context);

// The same with a list of inputs, and outputs that are all new.
absl::StatusOr<std::vector<Tensor>> RunKernel(
    const Kernel& kernel, absl::Span<const TensorInfo> types,
    absl::Span<const Tensor> inputs, KernelHost& host);

// Checks, prepares and runs one op on the calling thread. A result may be a
// view of input 0. It fails rather than allocate a tensor beyond `max_bytes`.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Op& op, const Attrs& attrs,
                                             absl::Span<const Tensor> inputs,
                                             size_t max_bytes = SIZE_MAX);

}  // namespace sluice

#endif  // KERNELS_RUN_KERNEL_H_
