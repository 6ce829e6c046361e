// The first stage of planning: what each node costs and how it will run.

#ifndef SCHEDULER_PLAN_PREPARED_GRAPH_H_
#define SCHEDULER_PLAN_PREPARED_GRAPH_H_

#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/analysis/deadness.h"
#include "graph/analysis/frames.h"
#include "graph/graph.h"
#include "kernels/kernel.h"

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
  WeightCache* weights = nullptr;
};

struct Work {
  enum Kind {
    kNone,     // structural, or its values are known
    kStatic,   // `kernel` serves every run
    kDynamic,  // prepared while running, whenever its input types change
  };

  // The time that it keeps one thread busy while others may be idle.
  double SerialCostNs() const {
    return kernel.splits && cost_ns >= 2 * kSplitWorkNs ? 0 : cost_ns;
  }

  Kind kind = kNone;
  Kernel kernel;
  double cost_ns = 0;
};

struct PreparedGraph {
  // Whether the node is inside a loop that runs as a back edge, or is one of
  // its Enters or Exits.
  bool IsInlined(NodeId node) const { return inlined[frames.frame_of[node]]; }

  Graph graph;
  PlanOptions options;
  Frames frames;
  Deadness deadness;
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
// that reaches it.
absl::StatusOr<PreparedGraph> PrepareGraph(Graph graph,
                                           const PlanOptions& options);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_PREPARED_GRAPH_H_
