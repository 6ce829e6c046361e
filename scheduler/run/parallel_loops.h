#ifndef SCHEDULER_RUN_PARALLEL_LOOPS_H_
#define SCHEDULER_RUN_PARALLEL_LOOPS_H_

#include <atomic>
#include <cstdint>

#include "kernels/kernel.h"
#include "scheduler/run/spin_lock.h"
#include "scheduler/run/workers.h"

namespace sluice {

// Spreads the loops of one run's kernels over its threads.
//
// A kernel never waits inside TBB, where it would pick up unrelated strands
// with its scratch memory in use. It works through its own chunks, and then
// waits only for those that a helper has already begun.
//
// A helper lingers for the next loop. Called back through TBB, it would miss
// much of a loop as short as a decoder's product.
class alignas(64) ParallelLoops {
 public:
  // Calls `body`, which throws nothing, on chunks that cover [0, count).
  void Run(TaskGroup* group, int threads, int64_t count, double item_ns,
           KernelHost::Range body);

  // Returns the lingering helpers to TBB, which has strands for them or is
  // about to wait for them.
  void Dismiss();

 private:
  struct Loop;

  static void Help(void* self, void* group, uint32_t dismissals);
  Loop* FindWork() const;

  SpinLock mutex_;
  Loop* open_ = nullptr;
  // Helpers that are spawned or lingering. Any of them serves any loop.
  int idle_helpers_ = 0;
  // Counts that lingering helpers watch. They publish nothing: the lock does.
  std::atomic<uint32_t> openings_ = 0;
  std::atomic<uint32_t> dismissals_ = 0;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_PARALLEL_LOOPS_H_
