#include "graph/analysis/effects.h"

#include <algorithm>

#include "graph/analysis/counted_loops.h"
#include "graph/analysis/reach.h"
#include "graph/analysis/shapes.h"
#include "graph/core_ops.h"

namespace sluice {
namespace {

// Each takes two walks over the graph.
constexpr int kMostLoopsTraced = 8;

std::vector<bool> AsSet(const Graph& graph, absl::Span<const NodeId> ids) {
  std::vector<bool> set(graph.size());
  for (const NodeId id : ids) set[id] = true;
  return set;
}

// The nodes that an outermost loop waits for whatever a pass does, because it
// computes with their values. A Merge need not wait, and what is known is
// folded.
std::vector<bool> ValuesNeededBy(const Graph& graph, const Frames& frames,
                                 FrameId loop) {
  const auto carries = [&](Output from, NodeId to) {
    const TensorInfo& info = graph.info(from);
    return !info.is_constant() && !info.integers && !info.never &&
           (graph[to].op != &ops::kMerge ||
            frames.Within(frames.frame_of[to], loop));
  };
  return WithInputs(graph, AsSet(graph, frames[loop].next_iterations), carries);
}

// What may be left behind by a loop that may be endless, and so never run.
std::vector<bool> LooselyBeforeLoops(const Graph& graph, const Frames& frames,
                                     const Deadness& deadness) {
  const std::vector<bool> counted = FindCountedLoops(graph, frames, deadness);
  std::vector<bool> loose(graph.size());
  std::vector<NodeId> untraced_enters;
  for (FrameId id = kRootFrame + 1, traced = 0; id < frames.size(); ++id) {
    if (counted[id]) continue;
    const Frame::Nodes& enters = frames[id].enters;
    if (frames[id].depth > 1 || ++traced > kMostLoopsTraced) {
      untraced_enters.insert(untraced_enters.end(), enters.begin(),
                             enters.end());
      continue;
    }
    const std::vector<bool> before = WithAncestors(graph, AsSet(graph, enters));
    const std::vector<bool> needed = ValuesNeededBy(graph, frames, id);
    for (NodeId node = 0; node < graph.size(); ++node)
      loose[node] = loose[node] || (before[node] && !needed[node]);
  }
  const std::vector<bool> before =
      WithAncestors(graph, AsSet(graph, untraced_enters));
  for (NodeId node = 0; node < graph.size(); ++node)
    loose[node] = loose[node] || before[node];
  return loose;
}

}  // namespace

Effects AnalyzeEffects(const Graph& graph, const Frames& frames,
                       const Deadness& deadness) {
  std::vector<bool> stateful(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    stateful[id] = graph[id].op->is(Op::kStateful);
  }
  const std::vector<bool> before_state = WithAncestors(graph, stateful);
  std::vector<bool> is_event = LooselyBeforeLoops(graph, frames, deadness);
  for (NodeId id = 0; id < graph.size(); ++id) {
    is_event[id] = (is_event[id] || before_state[id]) && !IsHarmless(graph, id);
  }
  if (std::count(is_event.begin(), is_event.end(), true) == 0)
    return {is_event, is_event};
  return {is_event, WithDescendants(graph, is_event)};
}

}  // namespace sluice
