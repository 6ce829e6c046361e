#include "graph/passes/widen_float16.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/analysis/frames.h"
#include "graph/analysis/shapes.h"
#include "graph/base/status.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/passes/prune.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// What a node does with float16 or bfloat16.
enum class Role {
  kStores,    // needs and gives the sixteen bits
  kComputes,  // needs and gives float32
  kMoves,     // gives float32, and then needs it, if any input is float32
  kInspects,  // takes either, and gives neither
};

bool HoldsHalves(const TensorInfo& info) { return IsHalf(info.dtype); }

bool GivesHalves(const Node& node) {
  return std::ranges::any_of(node.outputs, HoldsHalves);
}

Role RoleOf(const Graph& graph, const Node& node) {
  const Op& op = *node.op;
  if (&op == &ops::kShape || &op == &ops::kSize || &op == &ops::kRank) {
    return Role::kInspects;
  }
  if (&op == &ops::kCast) {
    if (!GivesHalves(node)) return Role::kInspects;
    if (graph.info(node.inputs[0]).dtype == node.outputs[0].dtype)
      return Role::kMoves;
    return node.attrs.As<ops::CastAttrs>().rounds ? Role::kStores
                                                  : Role::kComputes;
  }
  if (op.is(Op::kMovesElements) || ops::IsStructural(op)) {
    return GivesHalves(node) ? Role::kMoves : Role::kStores;
  }
  // Otherwise widening could mend a node that mixes float16 with float32.
  const auto typed = [](const TensorInfo& info) {
    return info.dtype != DType::kUnknown;
  };
  const bool settled = std::ranges::all_of(node.outputs, typed) &&
                       std::ranges::all_of(node.inputs, [&](Output x) {
                         return typed(graph.info(x));
                       });
  return op.is(Op::kWidensFloat16) && settled ? Role::kComputes : Role::kStores;
}

class Widener {
 public:
  Widener(Graph& graph, Folding& folding)
      : graph_(graph), folding_(folding), size_(graph.size()), wide_(size_) {
    for (const Node& node : graph.nodes) roles_.push_back(RoleOf(graph, node));
  }

  absl::Status Run() && {
    FindWideNodes();
    for (NodeId id = 0; id < size_; ++id) {
      if (roles_[id] == Role::kInspects) continue;
      for (size_t i = 0; i < graph_[id].inputs.size(); ++i) {
        ASSIGN_OR_RETURN(const Output input,
                         InWidth(graph_[id].inputs[i], wide_[id]));
        graph_[id].inputs[i] = input;
      }
      if (wide_[id] && graph_[id].op == &ops::kCast) {
        graph_[id].Become(ops::kCast({.dtype = DType::kFloat32}));
      }
    }
    for (NamedOutput& fetch : graph_.fetches) {
      ASSIGN_OR_RETURN(fetch.output, InWidth(fetch.output, /*wide=*/false));
    }
    std::vector<bool> kept;
    for (const Node& node : graph_.nodes) {
      kept.push_back(node.op != &ops::kLiteral);
    }
    PruneTo(graph_, std::move(kept));
    return absl::OkStatus();
  }

 private:
  // Nothing may come between a loop's Merge and its Enter or NextIteration, so
  // they have one width.
  bool IsTied(Output input, NodeId reader) const {
    const Op* source = graph_[input.node].op;
    return graph_[reader].op == &ops::kMerge &&
           (source == &ops::kEnter || source == &ops::kNextIteration);
  }

  void FindWideNodes() {
    std::vector<absl::InlinedVector<NodeId, 2>> followers(size_);
    std::vector<NodeId> pending;
    for (NodeId id = 0; id < size_; ++id) {
      if (roles_[id] == Role::kComputes) pending.push_back(id);
      for (const Output input : graph_[id].inputs) {
        if (!HoldsHalves(graph_.info(input))) continue;
        followers[input.node].push_back(id);
        if (!IsTied(input, id)) continue;
        followers[id].push_back(input.node);
        if (roles_[id] != Role::kMoves) roles_[input.node] = roles_[id];
      }
    }
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (wide_[id]) continue;
      wide_[id] = true;
      for (const NodeId next : followers[id]) {
        if (roles_[next] == Role::kMoves) pending.push_back(next);
      }
    }
  }

  // `x`, converted if it was 16 bits wide and now has the other width.
  absl::StatusOr<Output> InWidth(Output x, bool wide) {
    if (!HoldsHalves(graph_.info(x)) || wide_[x.node] == wide) return x;
    if (const auto it = converted_.find(x); it != converted_.end()) {
      return it->second;
    }
    const Node& source = graph_[x.node];
    const DType dtype = wide ? DType::kFloat32 : graph_.info(x).dtype;
    Node node{.outputs = {graph_.info(x).As(dtype)}, .origin = source.origin};
    const Operation cast = ops::kCast({.dtype = dtype, .rounds = true});
    const bool literal = source.op == &ops::kLiteral;
    auto constant =
        folding_.Fold(cast, {&graph_.info(x)}, node.outputs, SIZE_MAX);
    if (literal && !constant)
      return absl::ResourceExhaustedError("out of memory");
    if (literal && source.attrs.As<ops::ConstAttrs>().unrounded) {
      constant = {TensorInfo::Constant(
          Tensor::Scalar(*source.attrs.As<ops::ConstAttrs>().unrounded))};
    }
    if (constant && (wide || literal)) {
      node.Become((literal ? ops::kLiteral : ops::kConst)(
          ops::ConstAttrs::Of(constant->front())));
      if (!literal) node.controls = {x};
    } else {
      node.Become(cast);
      node.inputs = {x};
    }
    graph_.nodes.push_back(std::move(node));
    return converted_[x] = {graph_.size() - 1, 0};
  }

  Graph& graph_;
  Folding& folding_;
  const NodeId size_;  // without the conversions
  std::vector<Role> roles_;
  // Whether the node's float16 inputs and outputs become float32.
  std::vector<bool> wide_;
  absl::flat_hash_map<Output, Output> converted_;
};

}  // namespace

absl::Status WidenFloat16(Graph& graph, Folding& folding) {
  if (std::ranges::none_of(graph.nodes, GivesHalves)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Frames frames, AnalyzeFrames(graph));
  InferShapes(graph, frames);
  return Widener(graph, folding).Run();
}

}  // namespace sluice
