#include "graph/passes/rewriter.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "graph/analysis/effects.h"
#include "graph/analysis/shape_values.h"
#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/passes/prune.h"

namespace sluice {

Rewriter::Rewriter(Graph& graph, const Frames& frames, Folding& folding)
    : graph_(graph),
      folding_(folding),
      order_(frames.order),
      deadness_(AnalyzeDeadness(graph, frames)),
      facts_(graph.size()) {
  const Effects effects = AnalyzeEffects(graph, frames, deadness_);
  for (const NodeId id : order_)
    facts_[id].frame = frames.OutputFrame(graph, id);
  std::ranges::move(graph.nodes, std::back_inserter(nodes_));
  graph.nodes.clear();
  for (const NodeId id : order_) {
    Link(id);
    facts_[id].rewritable = IsRewritable(id, effects.follows_event);
  }
  for (const NamedOutput& fetch : graph.fetches)
    ++facts_[fetch.output.node].use_count;
}

bool Rewriter::IsRewritable(NodeId id,
                            const std::vector<bool>& follows_event) const {
  const Node& node = nodes_[id];
  if (ops::IsStructural(*node.op) || node.op->is(Op::kStateful) ||
      !node.controls.empty() || deadness_.nodes[id].may_be_silent ||
      node.outputs.empty() || node.outputs[0].never) {
    return false;
  }
  return std::ranges::none_of(node.inputs, [&](Output from) {
    return info(from).is_constant() && follows_event[from.node];
  });
}

void Rewriter::Link(NodeId id) {
  int input = 0;
  ForEachPredecessor(nodes_[id], [&](Output from) {
    facts_[from.node].uses.push_back({id, input++});
    ++facts_[from.node].use_count;
  });
}

Output& Rewriter::Edge(Use use) {
  Node& node = nodes_[use.node];
  return use.input < node.inputs.size()
             ? node.inputs[use.input]
             : node.controls[use.input - node.inputs.size()];
}

std::optional<Tensor> Rewriter::Elements(Output output) const {
  if (!info(output).value && !info(output).weight) return std::nullopt;
  absl::StatusOr<Tensor> elements = ElementsOf(info(output));
  return elements.ok() ? std::optional(*std::move(elements)) : std::nullopt;
}

const Node* Rewriter::Match(Output output) const {
  const Facts& facts = facts_[output.node];
  return facts.rewritable && !facts.erased ? &nodes_[output.node] : nullptr;
}

const Node* Rewriter::Match(Output output, const Op& op) const {
  return nodes_[output.node].op == &op ? Match(output) : nullptr;
}

const Node* Rewriter::MatchPrivate(Output output, const Op& op) const {
  const Node* node = Match(output, op);
  if (node == nullptr || CountUses(output.node) != 1) return nullptr;
  const std::vector<Use> uses = Uses(output);
  return uses.size() == 1 &&
                 LiveTogether(output, {uses[0].node, Output::kWholeNode})
             ? node
             : nullptr;
}

std::vector<Rewriter::Use> Rewriter::Uses(Output output) const {
  std::vector<Use> uses;
  for (const Use use : facts_[output.node].uses) {
    const Edges& inputs = nodes_[use.node].inputs;
    if (!facts_[use.node].erased && use.input < inputs.size() &&
        inputs[use.input] == output) {
      uses.push_back(use);
    }
  }
  return uses;
}

bool Rewriter::LiveTogether(Output a, Output b) const {
  return facts_[a.node].frame == facts_[b.node].frame &&
         deadness_.Of(a) == deadness_.Of(b);
}

Output Rewriter::Add(Operation operation, Edges inputs, NodeId like) {
  const Op& op = *operation.op;
  Facts facts{.rewritable = !ops::IsStructural(op)};
  Predicate live = kAlways;
  std::vector<const TensorInfo*> infos;
  for (const Output from : inputs) {
    facts.frame = std::max(facts.frame, facts_[from.node].frame);
    live = deadness_.predicates.And(live, deadness_.Of(from));
    infos.push_back(&info(from));
  }
  Node node = {
      &op,
      std::move(inputs),
      {},
      operation.attrs,
      std::vector<TensorInfo>(CountOutputs(op, operation.attrs).value_or(0)),
      like == kNoNode ? nullptr : nodes_[like].origin};
  if (DescribeOutputs(op, node.attrs, infos, absl::MakeSpan(node.outputs)) &&
      !infos.empty() && node.outputs.size() == 1) {
    if (auto folded =
            folding_.Fold(operation, infos, node.outputs, kMaxTensorBytes)) {
      node.outputs = *std::move(folded);
    } else {
      FollowSizes(node, infos, folding_.evaluator());
    }
    const auto constant = [](const TensorInfo* x) { return x->is_constant(); };
    if (IsConstant(node) && std::ranges::all_of(infos, constant)) {
      return Add(ops::kLiteral(ops::ConstAttrs::Of(node.outputs[0])), {},
                 kNoNode);
    }
  }
  const auto id = static_cast<NodeId>(nodes_.size());
  nodes_.push_back(std::move(node));
  facts_.push_back(std::move(facts));
  deadness_.nodes.push_back({live, {live, live}, live});
  Link(id);
  return {id, 0};
}

Output Rewriter::Literal(const Tensor& value) {
  return Add(ops::kLiteral({.value = value}), {}, kNoNode);
}

Output Rewriter::Literal(const TensorInfo& constant) {
  return Add(ops::kLiteral(ops::ConstAttrs::Of(constant)), {}, kNoNode);
}

Output Rewriter::Reshape(Output x, const Dims& dims, NodeId like) {
  const TensorInfo shape =
      TensorInfo::OfIntegers(DType::kInt64, {std::ssize(dims)}, dims);
  return Add(ops::kReshape, {x, Literal(shape)}, like);
}

bool Rewriter::Replace(Output old, Output replacement) {
  if (old == replacement || !LiveTogether(old, replacement) ||
      nodes_[replacement.node].op == &ops::kLiteral) {
    return false;
  }
  const auto move = [&](Output& edge) {
    const bool whole =
        edge == old.AsControl() && nodes_[old.node].outputs.size() == 1;
    if (edge != old && !whole) return false;
    edge = replacement;
    --facts_[old.node].use_count;
    ++facts_[replacement.node].use_count;
    return true;
  };
  auto& uses = facts_[old.node].uses;
  const auto gone = std::remove_if(uses.begin(), uses.end(), [&](Use use) {
    if (facts_[use.node].erased) return true;
    if (!move(Edge(use))) return false;
    if (replacement.node != old.node)
      facts_[replacement.node].uses.push_back(use);
    return replacement.node != old.node;
  });
  uses.erase(gone, uses.end());
  if (CountUses(old.node) > 0) {
    for (NamedOutput& fetch : graph_.fetches) move(fetch.output);
  }
  Erase(old.node);
  ++replacements_;
  return true;
}

void Rewriter::Erase(NodeId id) {
  for (std::vector<NodeId> pending{id}; !pending.empty();) {
    const NodeId unused = pending.back();
    pending.pop_back();
    if (CountUses(unused) > 0 || std::exchange(facts_[unused].erased, true))
      continue;
    ForEachPredecessor(nodes_[unused], [&](Output from) {
      const Op& op = *nodes_[from.node].op;
      const bool constant = &op == &ops::kConst || &op == &ops::kLiteral;
      if (--facts_[from.node].use_count == 0 &&
          (constant || (op.is(Op::kTotal) && facts_[from.node].rewritable))) {
        pending.push_back(from.node);
      }
    });
  }
}

int Rewriter::Finish() && {
  std::vector<bool> kept(order_.size());
  for (const NodeId id : order_) kept[id] = !facts_[id].erased;
  graph_.nodes.assign(std::make_move_iterator(nodes_.begin()),
                      std::make_move_iterator(nodes_.end()));
  PruneTo(graph_, std::move(kept));
  return replacements_;
}

}  // namespace sluice
