#include "graph/passes/share_subexpressions.h"

#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "graph/core_ops.h"
#include "graph/passes/prune.h"

namespace sluice {
namespace {

bool IsShareable(const Node& node) {
  if (node.op == &ops::kEnter) return node.attrs.As<ops::EnterAttrs>().constant;
  // Two Merges of the same live inputs may choose differently.
  return !node.op->is(Op::kStateful) && node.op != &ops::kPlaceholder &&
         node.op != &ops::kMerge && node.op != &ops::kNextIteration;
}

struct NodeHash {
  size_t operator()(const Node* node) const {
    return absl::HashOf(node->op, node->inputs, node->controls,
                        node->attrs.Hash());
  }
};

struct SameNode {
  bool operator()(const Node* a, const Node* b) const {
    return a->op == b->op && a->inputs == b->inputs &&
           a->controls == b->controls && a->attrs == b->attrs;
  }
};

}  // namespace

int ShareSubexpressions(Graph& graph, const Frames& frames) {
  std::vector<NodeId> twin(graph.size());
  std::iota(twin.begin(), twin.end(), 0);
  std::vector<bool> kept(graph.size(), true);
  absl::flat_hash_set<const Node*, NodeHash, SameNode> seen;
  seen.reserve(graph.size());
  int removed = 0;
  for (const NodeId id : frames.order) {
    Node& node = graph[id];
    ForEachPredecessor(node,
                       [&](Output& from) { from.node = twin[from.node]; });
    if (!IsShareable(node)) continue;
    if (const auto [first, added] = seen.insert(&node); !added) {
      twin[id] = static_cast<NodeId>(*first - graph.nodes.data());
      kept[id] = false;
      ++removed;
    }
  }
  for (NamedOutput& fetch : graph.fetches)
    fetch.output.node = twin[fetch.output.node];
  if (removed > 0) PruneTo(graph, std::move(kept));
  return removed;
}

}  // namespace sluice
