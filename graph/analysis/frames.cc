#include "graph/analysis/frames.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/core_ops.h"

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
  template <typename Predecessors>
  std::optional<int> Visit(int start, Predecessors predecessors,
                           std::vector<int>& order) {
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

bool Is(const Graph& graph, Output output, const Op& op) {
  return graph[output.node].op == &op;
}

absl::StatusOr<std::vector<NodeId>> SortNodes(const Graph& graph) {
  std::vector<bool> consumed(graph.size());
  const auto predecessors = [&](NodeId id, auto add) {
    ForEachPredecessor(graph[id], [&](Output from) {
      if (!Is(graph, from, ops::kNextIteration)) add(from.node);
    });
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
  FrameAssigner(const Graph& graph, Frames& frames)
      : graph_(graph), frames_(frames) {
    frames_.frames.emplace_back();
    frames_.frame_of.assign(graph.size(), kRootFrame);
  }

  absl::Status Assign(NodeId id) {
    const Node& node = graph_[id];
    FrameId frame = kRootFrame;
    ForEachPredecessor(node, [&](Output from) {
      if (!Is(graph_, from, ops::kNextIteration)) {
        frame = std::max(frame, frames_.OutputFrame(graph_, from.node));
      }
    });
    if (node.op == &ops::kEnter) {
      ASSIGN_OR_RETURN(frame, Child(frame, node));
      frames_.frames[frame].enters.push_back(id);
    } else if (node.op == &ops::kExit || node.op == &ops::kNextIteration) {
      if (frame == kRootFrame) return Invalid("it is not inside a loop");
      Frame& loop = frames_.frames[frame];
      (node.op == &ops::kExit ? loop.exits : loop.next_iterations)
          .push_back(id);
    } else if (IsLoopMerge(graph_, id)) {
      frames_.frames[frame].loop_merges.push_back(id);
    }
    frames_.frame_of[id] = frame;
    return absl::OkStatus();
  }

  absl::Status CheckInputs(NodeId id) const {
    const Node& node = graph_[id];
    const bool merge = node.op == &ops::kMerge;
    absl::Status status;
    for (const Output from : node.inputs) {
      if (Is(graph_, from, merge ? ops::kLiteral : ops::kNextIteration)) {
        return Invalid("it cannot read a ", graph_[from.node].op->name);
      }
    }
    for (const Output from : node.controls) {
      if (Is(graph_, from, ops::kNextIteration)) {
        return Invalid("it cannot wait for a NextIteration");
      }
    }
    const FrameId frame = frames_.InputFrame(graph_, id);
    ForEachPredecessor(node, [&](Output from) {
      const FrameId other = frames_.OutputFrame(graph_, from.node);
      if (other != frame && !Is(graph_, from, ops::kLiteral)) {
        status.Update(Invalid(
            "it has inputs from different frames: it is in ", Name(frame),
            ", but ", graph_[from.node].Describe(), " is in ", Name(other)));
      }
    });
    return status;
  }

  std::string Name(FrameId frame) const {
    return frame == kRootFrame
               ? "no loop"
               : absl::StrCat("loop '", frames_[frame].name, "'");
  }

 private:
  absl::StatusOr<FrameId> Child(FrameId parent, const Node& enter) {
    const std::string& name = enter.attrs.As<ops::EnterAttrs>().frame;
    const auto [found, added] =
        ids_.try_emplace({parent, name}, frames_.size());
    if (!added) return found->second;
    const int64_t parallel =
        enter.attrs.As<ops::EnterAttrs>().parallel_iterations;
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
  Frames& frames_;
  absl::flat_hash_map<std::pair<FrameId, absl::string_view>, FrameId> ids_;
};

// Reorders the nodes so that each frame's stand together. Seen from its parent,
// a frame is one vertex, numbered after the nodes.
class FrameGrouper {
 public:
  FrameGrouper(const Graph& graph, Frames& frames)
      : graph_(graph),
        frames_(frames),
        members_(frames.size()),
        search_(graph.size() + frames.size()) {
    for (const NodeId id : frames.order) {
      const FrameId frame = frames.frame_of[id];
      members_[frame].push_back(id);
      if (frame != kRootFrame && id == frames[frame].enters.front()) {
        members_[frames[frame].parent].push_back(graph.size() + frame);
      }
      if (graph[id].op == &ops::kLiteral) order_.push_back(id);
    }
  }

  void Run() {
    frames_.entangled = !Append(kRootFrame);
    frames_.frames[kRootFrame].begin = 0;
    frames_.frames[kRootFrame].end = graph_.size();
    if (!frames_.entangled) frames_.order = std::move(order_);
  }

 private:
  bool Append(FrameId frame) {
    const auto add_inputs = [&](NodeId id, auto add) {
      ForEachPredecessor(graph_[id], [&](Output from) {
        if (Is(graph_, from, ops::kExit)) {
          add(graph_.size() + frames_.frame_of[from.node]);
        } else if (!Is(graph_, from, ops::kNextIteration) &&
                   !Is(graph_, from, ops::kLiteral)) {
          add(from.node);
        }
      });
    };
    const auto predecessors = [&](int vertex, auto add) {
      if (vertex >= graph_.size()) {
        for (const NodeId enter : frames_[vertex - graph_.size()].enters) {
          add_inputs(enter, add);
        }
      } else if (graph_[vertex].op != &ops::kEnter) {
        add_inputs(vertex, add);
      }
    };
    std::vector<int> vertices;
    for (const NodeId enter : frames_[frame].enters) {
      search_.Visit(enter, predecessors, vertices);
    }
    for (const int member : members_[frame]) {
      if (search_.Visit(member, predecessors, vertices)) return false;
    }
    frames_.frames[frame].begin = static_cast<int>(order_.size());
    for (const int vertex : vertices) {
      if (vertex >= graph_.size()) {
        if (!Append(vertex - graph_.size())) return false;
      } else if (graph_[vertex].op != &ops::kLiteral) {
        order_.push_back(vertex);
      }
    }
    frames_.frames[frame].end = static_cast<int>(order_.size());
    return true;
  }

  const Graph& graph_;
  Frames& frames_;
  std::vector<std::vector<int>> members_;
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
           return Is(graph, from, ops::kNextIteration);
         });
}

absl::StatusOr<Frames> AnalyzeFrames(const Graph& graph) {
  Frames frames;
  ASSIGN_OR_RETURN(frames.order, SortNodes(graph));
  FrameAssigner assigner(graph, frames);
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
  FrameGrouper(graph, frames).Run();
  return frames;
}

}  // namespace sluice
