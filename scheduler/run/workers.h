// The one place that hands work to other threads.

#ifndef SCHEDULER_RUN_WORKERS_H_
#define SCHEDULER_RUN_WORKERS_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"

namespace sluice {

// The tasks of one run.
class TaskGroup {
 public:
  // Plain words, so that spawning touches nothing that the task reads.
  using Function = void (*)(void* context, void* argument, uint32_t index);

  // Returns false, having done nothing, if there is no memory for a task.
  virtual bool Spawn(Function function, void* context, void* argument,
                     uint32_t index) = 0;

  // 0 on a caller's thread. A worker has a higher number, which it keeps while
  // it stays busy.
  virtual int Seat() const = 0;

 protected:
  ~TaskGroup() = default;
};

// A tbb::task_arena, whose idle workers sleep.
class Workers {
 public:
  // `threads` counts one caller. It is lowered to what TBB's global limit
  // allows. Workers compute in this thread's floating-point modes.
  explicit Workers(int threads);
  ~Workers();

  int threads() const { return threads_; }

  // Runs `body` on this thread and waits for all it spawned, taking on no other
  // caller's tasks meanwhile. The group is null if there are no workers, as
  // after a fork, or so many callers that they keep the processors busy
  // themselves.
  void Run(absl::FunctionRef<void(TaskGroup*)> body);

 private:
  struct TaskArena;

  int threads_;
  std::unique_ptr<TaskArena> task_arena_;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_WORKERS_H_
