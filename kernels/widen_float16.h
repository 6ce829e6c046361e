// No arithmetic is compiled for float16. A pass widens it in the graph
// (graph/passes/widen_float16.h); this serves what no graph shows: the update
// inside a variable, and a tensor whose dtype is known only while running.

#ifndef KERNELS_WIDEN_FLOAT16_H_
#define KERNELS_WIDEN_FLOAT16_H_

#include "kernels/kernel.h"

namespace sluice {

bool NeedsWidening(const PrepareContext& context);

// The op's float32 kernel between conversions.
absl::StatusOr<Kernel> PrepareWidened(const PrepareContext& context);

}  // namespace sluice

#endif  // KERNELS_WIDEN_FLOAT16_H_
