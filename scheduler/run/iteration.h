#ifndef SCHEDULER_RUN_ITERATION_H_
#define SCHEDULER_RUN_ITERATION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "scheduler/plan/binding.h"
#include "scheduler/run/late_kernel.h"

namespace sluice {

struct FrameInstance;

// Relaxed throughout: a flag is read only after a step that makes it valid, and
// strands are ordered by their pending counts.
class Flag {
 public:
  bool live() const { return live_.load(std::memory_order_relaxed); }
  void Set(bool live) { live_.store(live, std::memory_order_relaxed); }

 private:
  std::atomic<bool> live_ = false;
};

// Everything that one pass through a FramePlan writes. It is made once and
// reused.
struct Iteration {
  explicit Iteration(const FramePlan& frame_plan);

  // Follows the binding if that has changed. Throws std::bad_alloc.
  void Begin(const Binding& binding);
  void End();
  void Rebind(const Binding& binding);

  const FramePlan& frame_plan;
  uint64_t version = 0;  // of the binding
  Tensor arena;
  std::vector<Tensor> slots;
  std::vector<void*> bound;
  std::vector<Flag> flags;
  std::vector<std::atomic<int32_t>> counters;
  std::vector<LateKernel> late_kernels;
  std::vector<uint64_t> trips;  // of the inlined loops

  // The rest belongs to FrameState. The root has no frame.
  FrameInstance* frame = nullptr;
  int64_t number = 0;
  // Strands that are ready or running, and child frames.
  std::atomic<int32_t> outstanding = 0;
  std::vector<FrameInstance*> children;
  std::vector<const Crossing*> dead_exits;
};

struct ReadyStrand {
  Iteration* iteration;
  uint32_t strand;
};

// The strands that one thread has made ready and not yet run or handed off.
struct ReadyStrands {
  void Add(Iteration& iteration, uint32_t strand) {
    if (iteration.frame)
      iteration.outstanding.fetch_add(1, std::memory_order_relaxed);
    (iteration.frame_plan.view.strands[strand].heavy ? heavy : light)
        .push_back({&iteration, strand});
  }

  absl::InlinedVector<ReadyStrand, 16> light;
  absl::InlinedVector<ReadyStrand, 16> heavy;
};

// Written out, because a call of memcmp would show in a small run.
inline bool HaveSameType(const Tensor& a, const Tensor& b) {
  bool same = a.dtype() == b.dtype() && a.rank() == b.rank();
  for (int i = 0; same && i < a.rank(); ++i) same = a.dim(i) == b.dim(i);
  return same;
}

// Leaves the type, which the next run will most likely need again.
inline void Empty(Tensor& slot) { TensorAccess::Bind(slot, nullptr, nullptr); }

}  // namespace sluice

#endif  // SCHEDULER_RUN_ITERATION_H_
