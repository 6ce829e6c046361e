// Memory for constants, which goes back to the system as soon as one is packed.
// From malloc, it would stay with the process.

#ifndef GRAPH_TENSOR_OWN_PAGES_H_
#define GRAPH_TENSOR_OWN_PAGES_H_

#include <string>

#include "absl/status/statusor.h"
#include "sluice/tensor.h"

namespace sluice {

// Like AllocateTensor. A large plain tensor gets pages of its own.
absl::StatusOr<Tensor> AllocateOwnPages(DType dtype, const Shape& shape);

// The same, holding `bytes`, which fill it exactly and are freed.
absl::StatusOr<Tensor> MoveToOwnPages(std::string& bytes, DType dtype,
                                      const Shape& shape);

}  // namespace sluice

#endif  // GRAPH_TENSOR_OWN_PAGES_H_
