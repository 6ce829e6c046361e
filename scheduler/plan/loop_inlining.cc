#include "scheduler/plan/loop_inlining.h"

#include <algorithm>
#include <utility>

#include "graph/core_ops.h"

namespace sluice {
namespace {

// An iteration on frames costs a few grains in counters, locks and hand-offs.
constexpr double kGrainsToOverlap = 4;
constexpr double kLeastOverlappingShare = 0.25;
// Each variable's recurrence takes a pass over the body.
constexpr size_t kMostVariablesWeighed = 32;

class Chooser {
 public:
  explicit Chooser(const PreparedGraph& prepared)
      : p_(prepared),
        inlined_(p_.frames.size(), true),
        pass_ns_(p_.frames.size()),
        path_ns_(p_.graph.size()),
        index_used_(p_.graph.size()) {
    for (const Node& node : p_.graph.nodes) {
      for (const Output from : node.inputs) {
        if (from.port == 1) index_used_[from.node] = true;
      }
    }
  }

  std::vector<bool> Run() && {
    for (FrameId frame = p_.frames.size() - 1; frame > kRootFrame; --frame) {
      for (const NodeId id : p_.members[frame])
        pass_ns_[frame] += p_.work[id].SerialCostNs();
      inlined_[frame] = inlined_[frame] &&
                        p_.options.grain_ns != kFinestGrain &&
                        CanInline(frame) && !GainsFromOverlap(frame);
      const FrameId parent = p_.frames[frame].parent;
      pass_ns_[parent] += kGuessedTrips * pass_ns_[frame];
      if (!inlined_[frame]) inlined_[parent] = false;
    }
    inlined_[kRootFrame] = false;
    return std::move(inlined_);
  }

 private:
  absl::Span<const NodeId> Nest(FrameId frame) const {
    const Frame& loop = p_.frames[frame];
    return absl::MakeConstSpan(p_.frames.order)
        .subspan(loop.begin, loop.end - loop.begin);
  }

  bool CanInline(FrameId frame) const {
    const Deadness::LoopFacts& loop = p_.deadness.loops[frame];
    if (!loop.well_formed) return false;
    // When the variables enter dead, a back edge skips the whole loop. On
    // frames a node that reads only invariants would still run once.
    const auto skippable = [&](NodeId id) {
      return (!p_.work[id].runs() && p_.graph[id].op != &ops::kSwitch &&
              p_.graph[id].op != &ops::kNextIteration) ||
             p_.deadness.predicates.Implies(p_.deadness.nodes[id].runs,
                                            loop.entered);
    };
    return std::ranges::all_of(Nest(frame), skippable) &&
           std::ranges::none_of(
               p_.frames[frame].loop_merges,
               [&](NodeId merge) { return index_used_[merge]; });
  }

  // Iterations can overlap by whatever is not on the slowest recurrence.
  bool GainsFromOverlap(FrameId frame) {
    const Frame& loop = p_.frames[frame];
    const double needed = std::max(kGrainsToOverlap * p_.options.grain_ns,
                                   kLeastOverlappingShare * pass_ns_[frame]);
    if (pass_ns_[frame] < needed ||
        loop.loop_merges.size() > kMostVariablesWeighed) {
      return false;
    }
    return std::ranges::all_of(loop.loop_merges, [&](NodeId merge) {
      return pass_ns_[frame] - RecurrenceNs(frame, merge) >= needed;
    });
  }

  // The longest path from a Merge to its own NextIteration. An inner loop
  // counts whole, from any of its Enters to any of its Exits.
  double RecurrenceNs(FrameId frame, NodeId merge) {
    constexpr double kNoPath = -kSerialGrain;
    FrameId inner = kRootFrame;
    double entered = kNoPath;
    for (const NodeId id : p_.members[frame]) {
      const Node& node = p_.graph[id];
      const FrameId owner = p_.frames.frame_of[id];
      double longest = id == merge ? 0 : kNoPath;
      if (p_.frames.InputFrame(p_.graph, id) == frame &&
          !IsLoopMerge(p_.graph, id)) {
        ForEachPredecessor(node, [&](Output from) {
          if (p_.graph[from.node].op != &ops::kLiteral) {
            longest = std::max(longest, path_ns_[from.node]);
          }
        });
      }
      if (owner != frame) {
        if (std::exchange(inner, owner) != owner) entered = kNoPath;
        entered = std::max(entered, longest);
        longest = entered + kGuessedTrips * pass_ns_[owner];
      }
      path_ns_[id] = longest + p_.work[id].SerialCostNs();
    }
    double longest = 0;
    for (const Output from : p_.graph[merge].inputs) {
      longest = std::max(longest, path_ns_[from.node]);
    }
    return longest;
  }

  const PreparedGraph& p_;
  std::vector<bool> inlined_;
  std::vector<double> pass_ns_;  // by frame: the work of one iteration
  std::vector<double> path_ns_;
  std::vector<bool> index_used_;
};

}  // namespace

std::vector<bool> ChooseInlinedLoops(const PreparedGraph& prepared) {
  return Chooser(prepared).Run();
}

}  // namespace sluice
