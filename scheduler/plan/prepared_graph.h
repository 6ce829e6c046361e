// The first stage of planning: what each node costs and how it will run.

#ifndef SCHEDULER_PLAN_PREPARED_GRAPH_H_
#define SCHEDULER_PLAN_PREPARED_GRAPH_H_

#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/analysis/deadness.h"
#include "graph/analysis/folding.h"
#include "graph/analysis/frames.h"
#include "graph/graph.h"
#include "scheduler/plan/kernel_table.h"

namespace sluice {

// Work below this is not worth a task: waking a worker costs about as much.
inline constexpr double kDefaultGrainNs = 5'000;
// Never forks.
inline constexpr double kSerialGrain = std::numeric_limits<double>::infinity();
// One node to a strand and every loop on frames: the classic executor.
inline constexpr double kFinestGrain = 0;

// A kernel that can split itself does so from here on.
inline constexpr double kSplitWorkNs = 12'000;

struct PlanOptions {
  double grain_ns = kSerialGrain;
  // For tests: overwrites arena bytes as soon as their tensor is released.
  bool poison = false;
  int threads = 1;
  // The model's. Without one, a plan packs its constants for itself.
  Folding* folding = nullptr;
};

struct Work {
  // When its kernel is prepared.
  enum Time {
    kNever,  // it is structural, or its outputs are constant
    kFixed,  // with the plan
    kSized,  // by each Binding
    kLate,   // when the run reaches it, since data decides its input types
  };

  bool runs() const { return time != kNever; }
  // The time that it keeps one thread busy while others may be idle.
  double SerialCostNs() const {
    return splits && cost_ns >= 2 * kSplitWorkNs ? 0 : cost_ns;
  }

  Time time = kNever;
  KindId kind = 0;
  NodeWeights weights;
  // As its kernel has them at the nominal sizes.
  double cost_ns = 0;
  bool splits = false;
  uint32_t in_place = 0;
  // Unless empty, where in input 0 each output lies, whatever the sizes.
  absl::InlinedVector<int64_t, 2> view_offsets;
};

struct PreparedGraph {
  // Whether the node is inside a loop that runs as a back edge, or is one of
  // its Enters or Exits.
  bool IsInlined(NodeId node) const { return inlined[frames.frame_of[node]]; }

  const KernelKind& KindOf(NodeId node) const {
    return table.kinds()[work[node].kind];
  }

  Graph graph;
  PlanOptions options;
  Frames frames;
  Deadness deadness;
  KernelTable table;
  std::vector<Work> work;  // by node

  // By frame: whether it runs as a back edge in a strand of its parent, rather
  // than on iterations of its own;
  std::vector<bool> inlined;
  // the nearest frame, itself or around it, that is not inlined;
  std::vector<FrameId> host;
  // and the nodes whose inputs or outputs are in it, producers first.
  std::vector<std::vector<NodeId>> members;
};

// The graph is pruned. A node that cannot be prepared is left to fail the run
// that reaches it. Weights are packed here.
absl::StatusOr<PreparedGraph> PrepareGraph(Graph graph,
                                           const PlanOptions& options);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_PREPARED_GRAPH_H_
