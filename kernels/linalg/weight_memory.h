// Memory for packed weights, in huge pages where the system has them.
//
// Every run streams through all the weights. In small pages that costs a page
// walk every 4 KB, and made large products 5% to 10% slower.

#ifndef KERNELS_LINALG_WEIGHT_MEMORY_H_
#define KERNELS_LINALG_WEIGHT_MEMORY_H_

#include "absl/status/statusor.h"
#include "sluice/tensor.h"

namespace sluice {

// Like AllocateTensor, for plain dtypes. Thread-safe.
absl::StatusOr<Tensor> AllocateWeights(DType dtype, const Shape& shape);

}  // namespace sluice

#endif  // KERNELS_LINALG_WEIGHT_MEMORY_H_
