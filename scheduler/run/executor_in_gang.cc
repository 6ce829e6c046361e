// The Executor as a member of a Gang.

#include <algorithm>

#include "scheduler/run/executor.h"

namespace sluice {

int64_t Executor::SharedRows() const {
  // Costs suppose that weights are in the cache, so this is most of the time.
  constexpr double kLeastShare = 0.25;
  const PreparedGraph& prepared = plan_->prepared;
  double shared_ns = 0;
  double all_ns = 0;
  int64_t rows = 0;
  for (NodeId id = 0; id < prepared.graph.size(); ++id) {
    const Work& work = prepared.work[id];
    if (!work.runs()) continue;
    if (work.time == Work::kLate) {
      // Only the run can tell, and a loop is where sharing gains most.
      if (!work.weights.empty() && prepared.frames.frame_of[id] != kRootFrame)
        return 1;
      continue;
    }
    const KernelKind& kind = prepared.KindOf(id);
    const Kernel& kernel =
        (kind.varies ? binding_.kernel(work.kind) : kind.nominal).kernel;
    all_ns += kernel.cost_ns;
    if (kernel.run_together == nullptr) continue;
    if (prepared.frames.frame_of[id] != kRootFrame) return kernel.rows;
    shared_ns += kernel.cost_ns;
    rows = std::max(rows, kernel.rows);
  }
  return shared_ns >= kLeastShare * all_ns ? rows : 0;
}

void Executor::Enlist(TaskGroup* group, ParallelLoops& loops) {
  group_ = group;
  interruptible_ = true;
  member_.loops = &loops;
  member_.strand = {root_.get(), 0};
  member_.ready = {};
  member_.stop = {};
}

bool Executor::Advance(bool computed, absl::Time turn_end) {
  member_.computed = computed;
  member_.turn_end = turn_end;
  member_.out_of_time.store(false, std::memory_order_relaxed);
  if (failed() || !Check(control_.Interruption())) return false;
  Drain(member_.strand, member_.ready);
  return !failed() && member_.stop.item != nullptr;
}

absl::StatusOr<KernelContext> Executor::ProductContext(KernelHost& host) {
  const auto& [item, product] = member_.stop;
  Iteration& iteration = *member_.strand.iteration;
  Tensor* slots = iteration.slots.data();
  EmptyOutputs(iteration, *item);
  const TensorInfo& type = product->outputs[0];
  RETURN_IF_ERROR(KernelContext(*this, slots, {}, slots + item->output)
                      .AllocateOutput(0, type.dtype, type.shape()));
  return KernelContext(host, slots, item->operands(), slots + item->output);
}

absl::Status Executor::ObserveProduct(
    int runs, absl::FunctionRef<absl::Status()> multiply) {
  if (control_.observer == nullptr) return multiply();
  Observer::Event event =
      EventAt(*member_.strand.iteration, *member_.stop.item);
  event.runs = runs;
  return control_.observer->OnKernel(event, multiply);
}

}  // namespace sluice
