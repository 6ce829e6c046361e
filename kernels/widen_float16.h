// Float16 is a storage type. Its arithmetic runs in float32 and is rounded once
// for each op, so no kernel is compiled for it.

#ifndef KERNELS_WIDEN_FLOAT16_H_
#define KERNELS_WIDEN_FLOAT16_H_

#include "kernels/kernel.h"

namespace sluice {

bool NeedsWidening(const PrepareContext& context);

// The op's float32 kernel between conversions.
absl::StatusOr<Kernel> PrepareWidened(const PrepareContext& context);

}  // namespace sluice

#endif  // KERNELS_WIDEN_FLOAT16_H_
