#include "scheduler/run/workers.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <new>
#include <optional>
#include <tuple>

#include "graph/base/fork.h"

#ifdef SLUICE_ANNOTATE_HAND_OFFS
#include <sanitizer/tsan_interface.h>
#endif

namespace sluice {
namespace {

#ifdef SLUICE_ANNOTATE_HAND_OFFS
void NoteRelease(void* channel) { __tsan_release(channel); }
void NoteAcquire(void* channel) { __tsan_acquire(channel); }
#else
void NoteRelease(void*) {}
void NoteAcquire(void*) {}
#endif

// TBB's state is the whole process's. A fork leaves it broken once it has
// started threads, and exit destroys it under the threads that still run.
// Sluice then leaves it alone, and each caller works by itself.
constexpr int kNotStarted = -1;
constinit std::atomic<int> started_in_generation = kNotStarted;
constinit std::atomic<bool> exiting = false;
// Held while a task arena is made or destroyed.
constinit ForkSafeMutex task_arenas_mutex;

bool TbbIsUsable() {
  const int started = started_in_generation;
  return !exiting && (started == kNotStarted || started == ProcessGeneration());
}

// Runs before TBB's own destructors, since this library depends on that one.
[[gnu::destructor]] void StopUsingTbb() {
  const std::lock_guard lock(task_arenas_mutex);
  exiting = true;
}

constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;

int GlobalLimit() {
  return static_cast<int>(tbb::global_control::active_value(kLimit));
}

int CallerSlots(int threads) { return std::max(threads, 4); }

class Group final : public TaskGroup {
 public:
  explicit Group(int caller_slots) : caller_slots_(caller_slots) {}

  bool Spawn(Function function, void* context, void* argument,
             uint32_t index) override {
    NoteRelease(&spawned_);
    try {
      tasks_.run([=, this] {
        NoteAcquire(&spawned_);
        function(context, argument, index);
        NoteRelease(&finished_);
      });
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  int Seat() const override {
    const int slot = tbb::this_task_arena::current_thread_index();
    return std::max(0, slot - caller_slots_ + 1);
  }

  void Wait() {
    tasks_.wait();
    NoteAcquire(&finished_);
  }

 private:
  const int caller_slots_;
  // Apart from the caller's own TBB work, whose cancellation must not drop
  // ours.
  tbb::task_group_context context_{tbb::task_group_context::isolated};
  tbb::task_group tasks_{context_};
  char spawned_ = 0;
  char finished_ = 0;
};

}  // namespace

struct Workers::TaskArena {
  std::optional<tbb::global_control> raised_limit;
  tbb::task_arena tasks;
  // A caller that found no slot would sleep, perhaps past its deadline.
  std::atomic<int> free_slots = 0;
};

Workers::Workers(int threads) : threads_(threads) {
  if (threads <= 1) return;
  const std::lock_guard lock(task_arenas_mutex);
  if (!TbbIsUsable()) {
    threads_ = 1;
    return;
  }
  task_arena_ = std::make_unique<TaskArena>();
  if (threads > GlobalLimit())
    task_arena_->raised_limit.emplace(kLimit, threads);
  threads_ = std::min(threads, GlobalLimit());
  const int callers = CallerSlots(threads_);
  task_arena_->free_slots = callers;
  task_arena_->tasks.initialize(threads_ - 1 + callers, callers);
}

Workers::~Workers() {
  const std::lock_guard lock(task_arenas_mutex);
  if (!TbbIsUsable()) std::ignore = task_arena_.release();
  task_arena_.reset();
}

void Workers::Run(absl::FunctionRef<void(TaskGroup*)> body) {
  if (threads_ <= 1 || !TbbIsUsable()) return body(nullptr);
  if (started_in_generation == kNotStarted) {
    started_in_generation = ProcessGeneration();
  }
  if (task_arena_->free_slots.fetch_sub(1, std::memory_order_relaxed) <= 0) {
    task_arena_->free_slots.fetch_add(1, std::memory_order_relaxed);
    return body(nullptr);
  }
  task_arena_->tasks.execute([&] {
    tbb::this_task_arena::isolate([&] {
      Group group(CallerSlots(threads_));
      body(&group);
      group.Wait();
    });
  });
  task_arena_->free_slots.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace sluice
