// Tensors with room to grow at their end.
//
// Growing leaves the shorter tensor as it was, so a failed step loses nothing.
// Only the first to grow a tensor gets its room, and any other a copy.

#ifndef KERNELS_GROWING_H_
#define KERNELS_GROWING_H_

#include "kernels/kernel.h"

namespace sluice {

// Makes output 0 a tensor of `shape` that starts with the elements of input 0,
// and returns where the rest go. If it `outlives_run`, its memory is its own,
// and no part of the run's.
absl::StatusOr<char*> Extend(const KernelContext& context, const Shape& shape,
                             bool outlives_run);

// Whether Extend made it to outlive a run, so that keeping it needs no copy.
bool OutlivesRun(const Tensor& tensor);

}  // namespace sluice

#endif  // KERNELS_GROWING_H_
