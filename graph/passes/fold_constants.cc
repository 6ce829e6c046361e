#include "graph/passes/fold_constants.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/analysis/deadness.h"
#include "graph/analysis/effects.h"
#include "graph/core_ops.h"
#include "graph/passes/prune.h"

namespace sluice {
namespace {

// One walk in topological order, in which every fact speaks of the graph as it
// was. Each replacement is live, and silent, exactly when the original was.
class Folder {
 public:
  Folder(Graph& graph, const Frames& frames, std::vector<bool> never)
      : graph_(graph),
        frames_(frames),
        deadness_(AnalyzeDeadness(graph, frames)),
        effects_(AnalyzeEffects(graph, frames, deadness_)),
        never_(std::move(never)),
        anchors_(graph.size()),
        must_run_(graph.size()) {}

  int Run() {
    for (const NodeId id : frames_.order) {
      // A frame that some Enters reach and others do not never ends, and so
      // holds up its own loop and the one around it, whether or not anything
      // reads them.
      const bool may_stall = graph_[id].op == &ops::kEnter &&
                             (never_[id] ? Silent({id, 0}) : Orders({id, 0}));
      must_run_[id] = may_stall || (!never_[id] && !IsHarmless(graph_, id));
      anchors_[id] = FindAnchor(id);
    }
    for (const NodeId id : frames_.order) Rewrite(id);
    for (Node& node : graph_.nodes) {
      ForEachPredecessor(node, [&](Output& from) { from = Forwarded(from); });
    }
    for (NamedOutput& fetch : graph_.fetches)
      fetch.output = Forwarded(fetch.output);
    PruneTo(graph_, std::move(must_run_));
    return replaced_;
  }

 private:
  bool Silent(Output output) const {
    return deadness_.nodes[output.node].may_be_silent;
  }

  // Whether waiting for it means more than sharing its frame and deadness.
  bool Orders(Output output) const {
    return effects_.follows_event[output.node] || Silent(output);
  }

  bool IsLiteral(Output output) const {
    return graph_[output.node].op == &ops::kLiteral;
  }

  // The earliest ancestor that means as much, as a control input, as `output`
  // does; invalid if that is nothing. Waiting for the anchor instead leaves the
  // nodes in between free to be fused or dropped.
  Output Anchor(Output output) const {
    if (anchors_[output.node]) return *anchors_[output.node];
    return graph_[output.node].op == &ops::kSwitch ? output
                                                   : output.AsControl();
  }

  // Gives nothing if the node is its own anchor.
  std::optional<Output> FindAnchor(NodeId id) const {
    const Node& node = graph_[id];
    const Output self{id, Output::kWholeNode};
    if (node.op == &ops::kSwitch || Silent(self)) return std::nullopt;
    if (frames_.OutputFrame(graph_, id) == kRootFrame &&
        deadness_.Of(self) == kAlways && !Orders(self)) {
      return Output();
    }
    if (ops::IsControlFlow(*node.op) || effects_.is_event[id])
      return std::nullopt;
    std::optional<Output> anchor;
    ForEachPredecessor(node, [&](Output from) {
      if (!anchor && !IsLiteral(from) &&
          deadness_.Of(from) == deadness_.Of(self) &&
          Orders(from) == Orders(self)) {
        anchor = Anchor(from);
      }
    });
    ForEachPredecessor(node, [&](Output from) {
      if (Orders(from) && anchor != Anchor(from)) anchor.reset();
    });
    return anchor;
  }

  // The anchors of `waits`, less those that add nothing to the node's `inputs`.
  Edges Controls(const Edges& waits, const Edges& inputs) const {
    Edges controls;
    for (const Output wait : waits) {
      const auto covers = [&](Output input) {
        return !IsLiteral(input) &&
               deadness_.predicates.Implies(deadness_.Of(input),
                                            deadness_.Of(wait));
      };
      const auto first_inputs = absl::MakeConstSpan(inputs).subspan(0, 4);
      if (Anchor(wait).valid() &&
          (Orders(wait) || std::ranges::none_of(first_inputs, covers))) {
        controls.push_back(Anchor(wait));
      }
    }
    std::ranges::sort(controls);
    controls.erase(std::unique(controls.begin(), controls.end()),
                   controls.end());
    return controls;
  }

  void Rewrite(NodeId id) {
    Node& node = graph_[id];
    if (never_[id] || node.op == &ops::kLiteral) return;
    node.controls = Controls(node.controls, node.inputs);
    if (node.op == &ops::kMerge) {
      BypassMerge(id);
    } else if (node.op == &ops::kSwitch) {
      BypassSwitch(id);
    } else if (node.op == &ops::kIdentity && node.controls.empty() &&
               !IsLiteral(node.inputs[0])) {
      Forward({id, 0}, node.inputs[0]);
      Forward({id, Output::kWholeNode}, node.inputs[0]);
      ++replaced_;
    } else if (!ops::IsControlFlow(*node.op) && !node.inputs.empty() &&
               !must_run_[id] && IsConstant(node)) {
      Fold(id);
    }
  }

  void Fold(NodeId id) {
    Node& node = graph_[id];
    node.controls.insert(node.controls.end(), node.inputs.begin(),
                         node.inputs.end());
    node.controls = Controls(node.controls, {});
    node.inputs.clear();
    node.Become(ops::kNoOp);
    const std::vector<TensorInfo> results = std::exchange(node.outputs, {});
    const Edges controls = node.controls;
    for (int port = 0; port < results.size(); ++port) {
      Forward({id, port}, AddConst(results[port], controls, id));
    }
    ++replaced_;
  }

  // The side that is taken becomes an Identity. The Switch itself stays only if
  // the dead side is fetched or waited for.
  void BypassSwitch(NodeId id) {
    const Node& node = graph_[id];
    if (!node.outputs[0].never && !node.outputs[1].never) return;
    const int taken = node.outputs[0].never ? 1 : 0;
    Edges waits = node.controls;
    waits.push_back(node.inputs[1]);
    Forward({id, taken},
            AddIdentity(node.inputs[0], Controls(waits, {node.inputs[0]}), id));
    ++replaced_;
  }

  void BypassMerge(NodeId id) {
    const Node& node = graph_[id];
    if (!node.outputs[1].value || !node.controls.empty() || Silent({id, 0}))
      return;
    const TensorInfo position = node.outputs[1];
    const Output only = node.inputs[*position.value->data<int32_t>()];
    Forward({id, 0}, only);
    Forward({id, Output::kWholeNode}, only);
    Forward({id, 1}, AddConst(position, Controls({only}, {}), id));
    ++replaced_;
  }

  Output AddConst(const TensorInfo& info, Edges controls, NodeId like) {
    graph_.nodes.push_back({&ops::kConst,
                            {},
                            std::move(controls),
                            ops::kConst(ops::ConstAttrs::Of(info)).attrs,
                            {info},
                            graph_[like].origin});
    return {graph_.size() - 1, 0};
  }

  Output AddIdentity(Output input, Edges controls, NodeId like) {
    if (controls.empty() && !IsLiteral(input)) return input;
    graph_.nodes.push_back({&ops::kIdentity,
                            {input},
                            std::move(controls),
                            {},
                            {graph_.info(Forwarded(input))},
                            graph_[like].origin});
    return {graph_.size() - 1, 0};
  }

  void Forward(Output from, Output to) {
    forwarded_.emplace(from, Forwarded(to));
  }

  Output Forwarded(Output output) const {
    const auto found = forwarded_.find(output);
    return found == forwarded_.end() ? output : found->second;
  }

  Graph& graph_;
  const Frames& frames_;
  const Deadness deadness_;
  const Effects effects_;
  const std::vector<bool> never_;
  std::vector<std::optional<Output>> anchors_;
  std::vector<bool> must_run_;
  absl::flat_hash_map<Output, Output> forwarded_;
  int replaced_ = 0;
};

}  // namespace

int FoldConstants(Graph& graph, const Frames& frames, Folding& folding) {
  return Folder(graph, frames, InferValues(graph, frames, folding)).Run();
}

}  // namespace sluice
