#ifndef SCHEDULER_PLAN_PLAN_H_
#define SCHEDULER_PLAN_PLAN_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/graph_view.h"
#include "scheduler/plan/memory_plan.h"

namespace sluice {

// What an iteration needs to follow a new Binding, close together: that is on
// the path of a request.
struct BoundSlot {
  SlotId id;
  TypeId type;
  int block;
  bool holds_sizes;  // rather than lie in the arena
  size_t offset;
};

// A frame that runs on iterations of its own, with the loops inlined in it.
struct FramePlan {
  Schedule schedule;
  MemoryPlan memory;
  GraphView view;
  // The slots to empty when an iteration ends, since a failure or a silent node
  // may have kept them from their release.
  std::vector<SlotId> counted_slots;
  std::vector<BoundSlot> bound_slots;
  // Its position among those that its parent starts, and their number.
  int position = 0;
  int num_children = 0;
};

// All that is decided about a graph whatever the sizes of a request are; a
// Binding adds the rest. Immutable, and shared by its runs.
struct Plan {
  // The graph is pruned. An open dimension of a feed that is no symbol counts
  // as decided by data.
  static absl::StatusOr<std::shared_ptr<const Plan>> Create(
      Graph graph, const PlanOptions& options);

  // Whether the feeds have its types and pass its guards. If so, gives `sizes`.
  bool Accepts(absl::Span<const Tensor> feeds, Sizes& sizes) const;

  const Graph& graph() const { return prepared.graph; }
  const FramePlan& root() const { return *frame_plans[kRootFrame]; }

  PreparedGraph prepared;
  std::vector<std::unique_ptr<FramePlan>>
      frame_plans;  // by frame; null if inlined
  Crossings crossings;
  std::vector<SlotId> feed_slots;
  std::vector<SlotId> fetch_slots;

  // What a Binding goes through.
  std::vector<TypeId> feed_types;
  std::vector<TypeId> varying_types;
  std::vector<KindId> sized_kinds;  // in order
  // What it needs to tell whether a second thread could find anything to do.
  double fixed_cost_ns = 0;
  bool forks = false;
  bool always_uses_threads = false;
};

}  // namespace sluice

#endif  // SCHEDULER_PLAN_PLAN_H_
