#ifndef SCHEDULER_RUN_EXECUTOR_H_
#define SCHEDULER_RUN_EXECUTOR_H_

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/time/time.h"
#include "graph/base/limits.h"
#include "scheduler/plan/binding.h"
#include "scheduler/run/buffer_pool.h"
#include "scheduler/run/frame_state.h"
#include "scheduler/run/iteration.h"
#include "scheduler/run/parallel_loops.h"
#include "scheduler/run/workers.h"

namespace sluice {

// Watches a run, or disturbs it, from any of its threads. A run without one
// goes through a dispatch loop that has no trace of these calls.
class Observer {
 public:
  struct Event {
    const Plan& plan;
    NodeId node;
    FrameId frame;
    int64_t iteration;
    int runs = 1;  // that share the kernel
  };

  virtual ~Observer() = default;
  // Wraps each kernel that runs.
  virtual absl::Status OnKernel(const Event& event,
                                absl::FunctionRef<absl::Status()> run) {
    return run();
  }
  // Follows the release of a tensor that is not in an arena, or of a poisoned
  // one. The event's node is the last of its users; kNoNode if it was skipped.
  virtual void OnRelease(const Event& event, Output tensor) {}
  // Precedes each allocation from the pool.
  virtual absl::Status OnAllocate() { return absl::OkStatus(); }
};

struct RunControl {
  // An error once the run is cancelled or late.
  absl::Status Interruption() const;

  absl::Time deadline = absl::InfiniteFuture();
  const std::atomic<bool>* cancelled = nullptr;
  size_t memory_limit = 0;
  Observer* observer = nullptr;
  // So many of the last feeds and results are a stream's state. Where that has
  // room to grow, they share it.
  size_t num_states = 0;
};

// Makes `result` an offer of plain memory to Executor::Run, which writes a
// result of any dtype there if it fits.
inline void OfferBytes(void* data, size_t bytes, Tensor& result) {
  if (data == nullptr) return;
  Shape room;
  room.push_back(
      static_cast<int64_t>(std::min<size_t>(bytes, kMaxTensorBytes)));
  TensorAccess::SetType(result, DType::kUnknown, room);
  TensorAccess::Bind(result, data, nullptr);
}

// Runs a Plan, one run at a time, keeping its memory from each for the next.
//
// A thread runs the strands that it makes ready, and hands the rest to the
// task arena only when it has a grain of work ahead of it.
class Executor final : private KernelHost {
 public:
  Executor(std::shared_ptr<const Plan> plan, Workers& workers,
           MemoryBudget* budget = nullptr);

  // Returns false if the feeds are not for this plan. Throws std::bad_alloc.
  bool Bind(absl::Span<const Tensor> feeds) {
    return binding_.IsFor(feeds) || binding_.Bind(feeds);
  }
  // The feeds have the shapes that were bound. Results are as Callable::Run
  // describes them.
  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> results,
                   const RunControl& control);

  // Run in parts, for a Gang: Begin, Enlist, Advance until it is over, and End.
  struct Stop {
    const NodeItem* item = nullptr;
    // The kernel that it would share there. Null if only its time is up.
    const PreparedNode* product = nullptr;
  };
  void Begin(absl::Span<const Tensor> feeds, const RunControl& control);
  void Enlist(TaskGroup* group, ParallelLoops& loops);
  // Runs on to the next Stop, and returns false if there is none. `computed`
  // says that the gang has done the product at the last one.
  bool Advance(bool computed, absl::Time turn_end);
  absl::Status End(absl::Span<const Tensor> feeds, absl::Span<Tensor> results);

  // The rows that it would bring to shared products. 0 if those are too little
  // of its work.
  int64_t SharedRows() const;
  // These three are for a run that has stopped.
  const Stop& stop() const { return member_.stop; }
  absl::StatusOr<KernelContext> ProductContext(KernelHost& host);
  absl::Status ObserveProduct(int runs,
                              absl::FunctionRef<absl::Status()> multiply);

  Workers& workers() const { return workers_; }
  const Plan& plan() const { return *plan_; }
  const Binding& binding() const { return binding_; }

  // Where the run stands, for explaining one that is stuck. It takes no lock.
  std::string DescribeState() const;

  // The most that a run has needed of the memory that is kept.
  size_t held_bytes() const { return held_bytes_; }
  // Frees it all, unless a run since the last call has needed half of it.
  void ReleaseUnneeded();
  void ReleaseAll();

 private:
  template <bool kWatched>
  friend class StrandRunner;

  // Its place in a gang. A member hands off no strands, so all are in `ready`.
  struct Membership {
    ParallelLoops* loops = nullptr;  // null outside a gang
    ReadyStrand strand = {};
    ReadyStrands ready;
    Stop stop;
    bool computed = false;
    absl::Time turn_end;
    std::atomic<bool> out_of_time = false;
  };

  absl::Status Allocate(DType dtype, const Shape& shape,
                        Tensor& tensor) override;
  void ParallelFor(int64_t count, double item_ns, Range body) override;
  absl::Status Poll() override;
  int threads() const override { return group_ ? workers_.threads() : 1; }

  absl::Status Start(absl::Span<const Tensor> feeds);
  absl::Status BindFeeds(absl::Span<const Tensor> feeds);
  absl::Status CopyResults(absl::Span<const Tensor> feeds,
                           absl::Span<Tensor> results);

  // Runs a strand and all that it makes ready, unless they are handed off.
  // A member of a gang may stop on the way, in `strand`.
  void Drain(ReadyStrand& strand, ReadyStrands& ready) noexcept;
  void Drain(ReadyStrand first) noexcept;
  void HandOff(ReadyStrands& ready);
  // Returns false if the run has failed or stopped.
  bool RunStrand(ReadyStrand strand, ReadyStrands& ready);

  // Keeps the first error, and stops the run. Returns whether `status` is OK.
  bool Check(const absl::Status& status);
  void FailOn(const std::exception& error);
  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  bool MayContinue() { return !failed() && (!interruptible_ || LookAtClock()); }
  bool LookAtClock();
  bool in_gang() const { return member_.loops != nullptr; }
  Observer::Event EventAt(const Iteration& iteration,
                          const NodeItem& item) const;
  // For a node whose outputs the kernel or RunKernel allocates.
  void EmptyOutputs(Iteration& iteration, const NodeItem& item) const;

  const std::shared_ptr<const Plan> plan_;
  Workers& workers_;
  MemoryBudget* const budget_;
  Binding binding_;
  BufferPool pool_;
  FrameState frames_;
  ParallelLoops loops_;
  std::unique_ptr<Iteration> root_;
  std::vector<uint8_t> fetched_;
  std::vector<Tensor> new_results_;
  size_t held_bytes_ = 0;
  size_t needed_bytes_ = 0;

  RunControl control_;
  size_t reserved_bytes_ = 0;
  bool interruptible_ = false;
  Membership member_;
  TaskGroup* group_ = nullptr;
  std::atomic<bool> failed_ = false;
  std::mutex status_mutex_;
  absl::Status status_;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_EXECUTOR_H_
