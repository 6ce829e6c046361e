// Constants that can leave memory once a kernel has packed them.
//
// No run reads such an original again, but a plan for new shapes may pack it
// another way. It moves to a nameless file of our own. Mapping the model's file
// instead would crash the process as soon as someone overwrote that file.

#ifndef GRAPH_TENSOR_PAGEABLE_H_
#define GRAPH_TENSOR_PAGEABLE_H_

#include <string>

#include "absl/status/statusor.h"
#include "sluice/tensor.h"

namespace sluice {

// Like AllocateTensor. A large plain tensor gets pages of its own.
absl::StatusOr<Tensor> AllocatePageable(DType dtype, const Shape& shape);

// The same, holding `bytes`, which fill it exactly and are freed.
absl::StatusOr<Tensor> MoveToPageable(std::string& bytes, DType dtype,
                                      const Shape& shape);

// Backs the pages of a pageable tensor with a file in $TMPDIR or /var/tmp. Its
// address and elements stay, so it may be read meanwhile. Any other tensor, or
// one for which there is no room there, stays in memory.
void PageOut(const Tensor& tensor);

}  // namespace sluice

#endif  // GRAPH_TENSOR_PAGEABLE_H_
