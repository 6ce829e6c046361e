// The Open Inference Protocol's binary form of a tensor: its elements in row-
// major order, and each string after its length in four bytes.

#ifndef RUNTIME_SERVER_RAW_TENSORS_H_
#define RUNTIME_SERVER_RAW_TENSORS_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/server/buffer.h"
#include "scheduler/run/memory_budget.h"
#include "sluice/tensor.h"

namespace sluice::server {

// Whether a tensor could have the shape that a client claims.
absl::Status CheckClaimedRank(int64_t rank);
absl::Status CheckClaimedShape(DType dtype, const Shape& shape);

// Adds its bytes to `lease`, but for the text of strings.
absl::StatusOr<Tensor> AllocateLeased(DType dtype, const Shape& shape,
                                      MemoryLease& lease);

// Numbers are borrowed from `raw`. The shape must have been checked.
absl::StatusOr<Tensor> TensorFromRaw(DType dtype, const Shape& shape,
                                     absl::string_view raw, MemoryLease& lease);

absl::StatusOr<size_t> RawSize(const Tensor& tensor);

// RawSize must have taken the tensor.
void AppendRaw(const Tensor& tensor, Buffer& raw);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_RAW_TENSORS_H_
