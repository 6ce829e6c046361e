#ifndef KERNELS_REGISTRY_H_
#define KERNELS_REGISTRY_H_

#include "kernels/kernel.h"

namespace sluice {

// Every op that has a kernel.
const KernelRegistry& BuiltInKernels();

// The op's kernel for these types, with its cost filled in.
absl::StatusOr<Kernel> PrepareKernel(const PrepareContext& context);

}  // namespace sluice

#endif  // KERNELS_REGISTRY_H_
