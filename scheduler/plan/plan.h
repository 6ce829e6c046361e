#ifndef SCHEDULER_PLAN_PLAN_H_
#define SCHEDULER_PLAN_PLAN_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/graph_view.h"
#include "scheduler/plan/memory_plan.h"

namespace sluice {

// A frame that runs on iterations of its own, with the loops inlined in it.
struct FramePlan {
  Schedule schedule;
  MemoryPlan memory;
  GraphView view;
  // The slots to empty when an iteration ends, since a failure or a silent node
  // may have kept them from their release.
  std::vector<SlotId> counted_slots;
  // Its position among those that its parent starts, and their number.
  int position = 0;
  int num_children = 0;
};

// All that is decided before a graph runs. Immutable, and shared by its runs.
struct Plan {
  // The graph is pruned. The more its feeds say of their shapes, the less is
  // left to run time.
  static absl::StatusOr<std::shared_ptr<const Plan>> Create(
      Graph graph, const PlanOptions& options);

  const Graph& graph() const { return prepared.graph; }
  const FramePlan& root() const { return *frame_plans[kRootFrame]; }

  PreparedGraph prepared;
  std::vector<std::unique_ptr<FramePlan>>
      frame_plans;  // by frame; null if inlined
  Crossings crossings;
  std::vector<SlotId> feed_slots;
  std::vector<SlotId> fetch_slots;
  // Whether a second thread could find anything to do.
  bool can_use_threads = false;
};

}  // namespace sluice

#endif  // SCHEDULER_PLAN_PLAN_H_
