#ifndef RUNTIME_SERVER_JSON_READ_TENSOR_H_
#define RUNTIME_SERVER_JSON_READ_TENSOR_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/server/json/outline.h"
#include "scheduler/run/memory_budget.h"
#include "sluice/tensor.h"

namespace sluice::server {

// The shape that the nesting of the arrays gives.
absl::StatusOr<Shape> ShapeOf(const Json& value);

// Reads `value`, and adds the tensor's memory to `lease`. This spends the text:
// long text goes back to the system as it is read, so it must be on the heap.
absl::StatusOr<Tensor> TakeTensor(DType dtype, const Json& value,
                                  MemoryLease& lease);

// The same, into one row of a tensor whose elements are leased already.
absl::Status TakeRow(const Json& value, int64_t row, Tensor& tensor,
                     MemoryLease& lease);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_JSON_READ_TENSOR_H_
