#ifndef SCHEDULER_RUN_BUFFER_POOL_H_
#define SCHEDULER_RUN_BUFFER_POOL_H_

#include <cstddef>

#include "absl/status/status.h"
#include "scheduler/run/memory_budget.h"
#include "sluice/tensor.h"

namespace sluice {

// The tensors of a run that no arena holds, and the account of its memory.
// Blocks are kept for reuse, so a warm run allocates nothing. A tensor may
// outlive the pool. Thread-safe.
class BufferPool {
 public:
  // It leases the most that it has held, until FreeIdle or its own end.
  explicit BufferPool(MemoryBudget* budget = nullptr);
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  // Between runs only. 0 sets no limit.
  void set_limit(size_t bytes);

  absl::Status Allocate(DType dtype, const Shape& shape, Tensor& tensor);

  // Counts an arena against the limit while it is in use.
  absl::Status Reserve(size_t bytes);
  void Unreserve(size_t bytes);

  // Between runs only: the most bytes that were in use at once,
  size_t peak_bytes() const { return peak_; }
  // and starting that count again.
  void ResetPeak() { peak_ = 0; }
  void FreeIdle();

  class Store;

 private:
  size_t peak_ = 0;  // written under the store's lock
  Store* store_;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_BUFFER_POOL_H_
