#include "graph/analysis/frames.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/limits.h"
#include "graph/ops/core.h"
#include "graph/status.h"

namespace sluice {
namespace {

// More open iterations than this would cost memory and gain nothing.
constexpr int64_t kMostParallelIterations = 64;

// Appends vertices to an order after their predecessors, without recursion.
class PostOrder {
 public:
  explicit PostOrder(size_t vertices) : state_(vertices, kNew) {}

  // predecessors(v, add) calls add(p) for each p. Returns a vertex on a cycle,
  // if it meets one.
  template <typename Predecessors, typename Order>
  std::optional<int> Visit(int start, Predecessors predecessors, Order& order) {
    std::optional<int> on_cycle;
    stack_.assign(1, start);
    while (!stack_.empty() && !on_cycle) {
      const int vertex = stack_.back();
      if (state_[vertex] != kNew) {
        if (std::exchange(state_[vertex], kDone) == kOpen)
          order.push_back(vertex);
        stack_.pop_back();
        continue;
      }
      state_[vertex] = kOpen;
      const size_t height = stack_.size();
      predecessors(vertex, [&](int before) {
        if (state_[before] == kOpen) on_cycle = before;
        if (state_[before] == kNew) stack_.push_back(before);
      });
      std::reverse(stack_.begin() + static_cast<ptrdiff_t>(height),
                   stack_.end());
    }
    return on_cycle;
  }

 private:
  enum State : uint8_t { kNew, kOpen, kDone };

  std::vector<State> state_;
  std::vector<int> stack_;
};

// A dense copy of a graph's edges, read in one sweep. Walking the nodes
// themselves misses the cache twice at each step once the graph is large.
class Wiring {
 public:
  explicit Wiring(const Graph& graph) {
    ops_.reserve(graph.size());
    ends_.reserve(graph.size() + 1);
    for (const Node& node : graph.nodes) {
      ops_.push_back(node.op);
      ForEachPredecessor(node,
                         [&](Output from) { edges_.push_back(from.node); });
      ends_.push_back(edges_.size());
    }
  }

  NodeId size() const { return static_cast<NodeId>(ops_.size()); }
  bool Is(NodeId id, const Op& op) const { return ops_[id] == &op; }
  // Data inputs first, then control inputs.
  absl::Span<const NodeId> Predecessors(NodeId id) const {
    return {edges_.data() + ends_[id], ends_[id + 1] - ends_[id]};
  }

 private:
  std::vector<const Op*> ops_;
  std::vector<size_t> ends_ = {0};
  std::vector<NodeId> edges_;
};

absl::StatusOr<std::vector<NodeId>> SortNodes(const Graph& graph,
                                              const Wiring& wiring) {
  std::vector<bool> consumed(graph.size());
  const auto predecessors = [&](NodeId id, auto add) {
    for (const NodeId from : wiring.Predecessors(id)) {
      if (!wiring.Is(from, ops::kNextIteration)) add(from);
    }
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    predecessors(id, [&](NodeId before) { consumed[before] = true; });
  }
  std::vector<NodeId> order;
  PostOrder search(graph.size());
  // Only a cycle is out of reach of the sinks.
  for (const bool sinks : {true, false}) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (consumed[id] == sinks) continue;
      if (const auto on_cycle = search.Visit(id, predecessors, order)) {
        return Invalid(graph[*on_cycle].Describe(),
                       " is on a cycle that has no NextIteration");
      }
    }
  }
  return order;
}

class FrameAssigner {
 public:
  FrameAssigner(const Graph& graph, const Wiring& wiring, Frames& frames)
      : graph_(graph), wiring_(wiring), frames_(frames) {
    frames_.frames.emplace_back();
    frames_.frame_of.assign(graph.size(), kRootFrame);
  }

  absl::Status Assign(NodeId id) {
    FrameId frame = kRootFrame;
    bool has_back_edge = false;
    for (const NodeId from : wiring_.Predecessors(id)) {
      if (wiring_.Is(from, ops::kNextIteration)) {
        has_back_edge = true;
      } else {
        frame = std::max(frame, FrameAt(from, ops::kExit));
      }
    }
    const bool exit = wiring_.Is(id, ops::kExit);
    if (wiring_.Is(id, ops::kEnter)) {
      ASSIGN_OR_RETURN(frame, Child(frame, graph_[id]));
      frames_.frames[frame].enters.push_back(id);
    } else if (exit || wiring_.Is(id, ops::kNextIteration)) {
      if (frame == kRootFrame) return Invalid("it is not inside a loop");
      Frame& loop = frames_.frames[frame];
      (exit ? loop.exits : loop.next_iterations).push_back(id);
    } else if (has_back_edge && wiring_.Is(id, ops::kMerge)) {
      frames_.frames[frame].loop_merges.push_back(id);
    }
    frames_.frame_of[id] = frame;
    return absl::OkStatus();
  }

  absl::Status CheckInputs(NodeId id) const {
    const absl::Span<const NodeId> predecessors = wiring_.Predecessors(id);
    const size_t inputs = graph_[id].inputs.size();
    const Op& unreadable =
        wiring_.Is(id, ops::kMerge) ? ops::kLiteral : ops::kNextIteration;
    for (const NodeId from : predecessors.first(inputs)) {
      if (wiring_.Is(from, unreadable)) {
        return Invalid("it cannot read a ", unreadable.name);
      }
    }
    for (const NodeId from : predecessors.subspan(inputs)) {
      if (wiring_.Is(from, ops::kNextIteration)) {
        return Invalid("it cannot wait for a NextIteration");
      }
    }
    const FrameId frame = FrameAt(id, ops::kEnter);
    for (const NodeId from : predecessors) {
      const FrameId other = FrameAt(from, ops::kExit);
      if (other != frame && !wiring_.Is(from, ops::kLiteral)) {
        return Invalid("it has inputs from different frames: it is in ",
                       Name(frame), ", but ", graph_[from].Describe(),
                       " is in ", Name(other));
      }
    }
    return absl::OkStatus();
  }

  std::string Name(FrameId frame) const {
    return frame == kRootFrame
               ? "no loop"
               : absl::StrCat("loop '", frames_[frame].name, "'");
  }

 private:
  // The node's frame, or the one around it if its op is `crossing`.
  FrameId FrameAt(NodeId id, const Op& crossing) const {
    const FrameId frame = frames_.frame_of[id];
    return wiring_.Is(id, crossing) ? frames_[frame].parent : frame;
  }

  absl::StatusOr<FrameId> Child(FrameId parent, const Node& enter) {
    const std::string& name = enter.attrs.String("frame");
    const auto [found, added] =
        ids_.try_emplace({parent, name}, frames_.size());
    if (!added) return found->second;
    const int64_t parallel = enter.attrs.Int("parallel_iterations", 10);
    if (parallel < 1) return Invalid("parallel_iterations must be positive");
    const int depth = frames_[parent].depth + 1;
    if (depth > kMaxNesting) {
      return absl::ResourceExhaustedError(
          absl::StrCat("loops nest beyond the limit of ", kMaxNesting));
    }
    frames_.frames.push_back(
        {name, parent, depth,
         static_cast<int>(std::min(parallel, kMostParallelIterations))});
    return found->second;
  }

  const Graph& graph_;
  const Wiring& wiring_;
  Frames& frames_;
  absl::flat_hash_map<std::pair<FrameId, absl::string_view>, FrameId> ids_;
};

// Reorders the nodes so that each frame's stand together. Seen from its parent,
// a frame is one vertex, numbered after the nodes.
class FrameGrouper {
 public:
  FrameGrouper(const Wiring& wiring, Frames& frames)
      : wiring_(wiring),
        frames_(frames),
        members_(frames.size()),
        search_(wiring.size() + frames.size()) {
    for (const NodeId id : frames.order) {
      const FrameId frame = frames.frame_of[id];
      members_[frame].push_back(id);
      if (frame != kRootFrame && id == frames[frame].enters.front()) {
        members_[frames[frame].parent].push_back(wiring.size() + frame);
      }
      if (wiring.Is(id, ops::kLiteral)) order_.push_back(id);
    }
  }

  void Run() {
    frames_.entangled = !Append(kRootFrame);
    frames_.frames[kRootFrame].begin = 0;
    frames_.frames[kRootFrame].end = wiring_.size();
    if (!frames_.entangled) frames_.order = std::move(order_);
  }

 private:
  using Vertices = absl::InlinedVector<int, 14>;

  bool Append(FrameId frame) {
    const auto add_inputs = [&](NodeId id, auto add) {
      for (const NodeId from : wiring_.Predecessors(id)) {
        if (wiring_.Is(from, ops::kExit)) {
          add(wiring_.size() + frames_.frame_of[from]);
        } else if (!wiring_.Is(from, ops::kNextIteration) &&
                   !wiring_.Is(from, ops::kLiteral)) {
          add(from);
        }
      }
    };
    const auto predecessors = [&](int vertex, auto add) {
      if (vertex >= wiring_.size()) {
        for (const NodeId enter : frames_[vertex - wiring_.size()].enters) {
          add_inputs(enter, add);
        }
      } else if (!wiring_.Is(vertex, ops::kEnter)) {
        add_inputs(vertex, add);
      }
    };
    Vertices vertices;
    for (const NodeId enter : frames_[frame].enters) {
      search_.Visit(enter, predecessors, vertices);
    }
    for (const int member : members_[frame]) {
      if (search_.Visit(member, predecessors, vertices)) return false;
    }
    frames_.frames[frame].begin = static_cast<int>(order_.size());
    for (const int vertex : vertices) {
      if (vertex >= wiring_.size()) {
        if (!Append(vertex - wiring_.size())) return false;
      } else if (!wiring_.Is(vertex, ops::kLiteral)) {
        order_.push_back(vertex);
      }
    }
    frames_.frames[frame].end = static_cast<int>(order_.size());
    return true;
  }

  const Wiring& wiring_;
  Frames& frames_;
  std::vector<Vertices> members_;
  PostOrder search_;
  std::vector<NodeId> order_;
};

}  // namespace

FrameId Frames::InputFrame(const Graph& graph, NodeId node) const {
  const FrameId frame = frame_of[node];
  return graph[node].op == &ops::kEnter ? frames[frame].parent : frame;
}

FrameId Frames::OutputFrame(const Graph& graph, NodeId node) const {
  const FrameId frame = frame_of[node];
  return graph[node].op == &ops::kExit ? frames[frame].parent : frame;
}

bool Frames::Within(FrameId inner, FrameId outer) const {
  while (frames[inner].depth > frames[outer].depth)
    inner = frames[inner].parent;
  return inner == outer;
}

bool IsLoopMerge(const Graph& graph, NodeId node) {
  return graph[node].op == &ops::kMerge &&
         std::ranges::any_of(graph[node].inputs, [&](Output from) {
           return graph[from.node].op == &ops::kNextIteration;
         });
}

absl::StatusOr<Frames> AnalyzeFrames(const Graph& graph) {
  Frames frames;
  const Wiring wiring(graph);
  ASSIGN_OR_RETURN(frames.order, SortNodes(graph, wiring));
  FrameAssigner assigner(graph, wiring, frames);
  for (const NodeId id : frames.order) {
    if (const absl::Status status = assigner.Assign(id); !status.ok()) {
      return WithContext(status, graph[id].Describe());
    }
  }
  for (const NodeId id : frames.order) {
    if (const absl::Status status = assigner.CheckInputs(id); !status.ok()) {
      return WithContext(status, graph[id].Describe());
    }
  }
  for (const NamedOutput& fetch : graph.fetches) {
    const FrameId frame = frames.OutputFrame(graph, fetch.output.node);
    if (frame != kRootFrame) {
      return Invalid("cannot fetch '", fetch.name, "': it is inside ",
                     assigner.Name(frame));
    }
  }
  FrameGrouper(wiring, frames).Run();
  return frames;
}

}  // namespace sluice
