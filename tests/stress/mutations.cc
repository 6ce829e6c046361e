#include <algorithm>
#include <utility>

#include "graph/analysis/shapes.h"
#include "graph/core_ops.h"
#include "tests/stress/draft.h"

namespace sluice::stress {
namespace {

class Mutator {
 public:
  Mutator(Dice& dice, Graph& graph)
      : dice_(dice), graph_(graph), frames_(AnalyzeFrames(graph).value()) {
    InferShapes(graph, frames_);
  }

  void Run() {
    switch (dice_.Below(7)) {
      case 0:
        return Ungate();
      case 1:
        return DemoteInvariant();
      case 2:
        return DropControls();
      case 3:
        return AddControl();
      case 4:
        return Divert();
      default:
        return Rewire();
    }
  }

 private:
  // kNoNode if there is none.
  NodeId Choose(absl::FunctionRef<bool(NodeId)> filter) {
    std::vector<NodeId> found;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!Is(id, ops::kLiteral) && filter(id)) found.push_back(id);
    }
    return found.empty() ? kNoNode : dice_.From(found);
  }

  bool Is(NodeId id, const Op& op) const { return graph_[id].op == &op; }

  bool CanFeed(NodeId from, NodeId to) const {
    return from != to && !Is(from, ops::kNextIteration) &&
           frames_.OutputFrame(graph_, from) == frames_.InputFrame(graph_, to);
  }

  // An earlier tensor of a static type, for `to` to read.
  Output Source(NodeId to, const TensorInfo& type) {
    const NodeId from = Choose([&](NodeId id) {
      return id < to && CanFeed(id, to) && !graph_[id].outputs.empty() &&
             graph_[id].outputs[0].dtype == type.dtype &&
             graph_[id].outputs[0].is_static() &&
             graph_[id].outputs[0].dims == type.dims;
    });
    return {from,
            from != kNoNode && Is(from, ops::kSwitch) ? dice_.Below(2) : 0};
  }

  // Variables enter one by one, as in TensorFlow.
  void Ungate() {
    for (Node& node : graph_.nodes) {
      if (node.op != &ops::kEnter || node.attrs.As<ops::EnterAttrs>().constant)
        continue;
      const Node& gated = graph_[node.inputs[0].node];
      if (gated.op == &ops::kIdentity &&
          !Is(gated.inputs[0].node, ops::kLiteral)) {
        node.inputs[0] = gated.inputs[0];
      }
    }
  }

  // Its readers are silent after the first iteration.
  void DemoteInvariant() {
    const NodeId id = Choose([&](NodeId id) { return Is(id, ops::kEnter); });
    if (id != kNoNode)
      graph_[id].attrs.Edit<ops::EnterAttrs>().constant = false;
  }

  void DropControls() {
    const NodeId id = Choose([&](NodeId id) {
      const Node& node = graph_[id];
      return !node.controls.empty() && !node.inputs.empty() &&
             !Is(node.inputs[0].node, ops::kLiteral);
    });
    if (id != kNoNode) graph_[id].controls.clear();
  }

  // An Enter may come to wait for an Exit of its own frame.
  void AddControl() {
    const bool any = dice_.Percent(50);
    const NodeId to = Choose([&](NodeId id) {
      return any ? !Is(id, ops::kPlaceholder)
                 : ops::IsControlFlow(*graph_[id].op);
    });
    const NodeId from =
        Choose([&](NodeId id) { return to != kNoNode && CanFeed(id, to); });
    if (from != kNoNode)
      graph_[to].controls.push_back({from, Output::kWholeNode});
  }

  // Passes what crosses a frame's edge through one side of a new Switch.
  void Divert() {
    const NodeId to = Choose([&](NodeId id) {
      return Is(id, ops::kEnter) || Is(id, ops::kExit) ||
             Is(id, ops::kNextIteration);
    });
    if (to == kNoNode) return;
    const Output test = Source(to, TensorInfo::Of(DType::kBool, {}));
    if (!test.valid()) return;
    const Output value =
        std::exchange(graph_[to].inputs[0], {graph_.size(), dice_.Below(2)});
    graph_.nodes.push_back({.op = &ops::kSwitch,
                            .inputs = {value, test},
                            .outputs = std::vector<TensorInfo>(2)});
  }

  void Rewire() {
    const NodeId to = Choose([&](NodeId id) {
      return ops::IsControlFlow(*graph_[id].op) && !graph_[id].inputs.empty();
    });
    if (to == kNoNode) return;
    Output& input =
        graph_[to].inputs[dice_.Below(std::ssize(graph_[to].inputs))];
    if (!graph_.info(input).is_static()) return;
    const Output from = Source(to, graph_.info(input));
    if (from.valid() && graph_.info(input).dtype != DType::kObject)
      input = from;
  }

  Dice& dice_;
  Graph& graph_;
  const Frames frames_;
};

}  // namespace

void Mutate(Dice& dice, Graph& graph) {
  Graph mutant = graph;
  Mutator(dice, mutant).Run();
  if (AnalyzeFrames(mutant).ok()) graph = std::move(mutant);
}

}  // namespace sluice::stress
