// Memory for packed weights and arenas, in huge pages where the system has
// them.
//
// Every run streams through all of both. In small pages that costs a page
// walk every 4 KB, and made large products 5% to 10% slower.

#ifndef KERNELS_HUGE_PAGES_H_
#define KERNELS_HUGE_PAGES_H_

#include "absl/status/statusor.h"
#include "sluice/tensor.h"

namespace sluice {

// Like AllocateTensor, for plain dtypes. Thread-safe.
absl::StatusOr<Tensor> AllocateInHugePages(DType dtype, const Shape& shape);

}  // namespace sluice

#endif  // KERNELS_HUGE_PAGES_H_
