#ifndef SCHEDULER_RUN_PARALLEL_LOOPS_H_
#define SCHEDULER_RUN_PARALLEL_LOOPS_H_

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
class ParallelLoops {
 public:
  // Calls `body`, which throws nothing, on chunks that cover [0, count).
  void Run(TaskGroup* group, int threads, int64_t count, double item_ns,
           KernelHost::Range body);

 private:
  struct Loop;

  static void Help(void* self, void*, uint32_t);

  SpinLock mutex_;
  Loop* open_ = nullptr;
  // Helpers that are spawned but not yet running. Any of them serves any loop.
  int on_their_way_ = 0;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_PARALLEL_LOOPS_H_
