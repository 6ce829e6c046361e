#include "graph/import/tensorflow/dependencies.h"

#include <algorithm>
#include <vector>

#include "graph/base/limits.h"
#include "graph/core_ops.h"

namespace sluice::tensorflow {

std::vector<bool> NeededNodes(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  std::vector<NodeId> pending = graph.targets;
  for (const NamedOutput& fetch : graph.fetches) {
    pending.push_back(fetch.output.node);
  }
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (needed[id]) continue;
    needed[id] = true;
    ForEachPredecessor(graph[id],
                       [&](Output source) { pending.push_back(source.node); });
  }
  return needed;
}

Outputs LooseEffects(const Graph& graph, NodeId first) {
  std::vector<bool> awaited(graph.size() - first);
  Outputs loose;
  for (NodeId id = graph.size() - 1; id >= first; --id) {
    if (!awaited[id - first] && graph[id].op->is(Op::kStateful)) {
      loose.push_back({id, Output::kWholeNode});
    }
    ForEachPredecessor(graph[id], [&](Output source) {
      if (source.node >= first) awaited[source.node - first] = true;
    });
  }
  return loose;
}

Outputs NotAwaitedBy(const Graph& graph, NodeId first, Output output,
                     const Outputs& inputs) {
  std::vector<bool> reached(inputs.size());
  const auto reach = [&](Output source) {
    const auto found = std::ranges::lower_bound(inputs, source);
    if (found == inputs.end() || *found != source) return false;
    reached[found - inputs.begin()] = true;
    return true;
  };

  std::vector<bool> seen(graph.size() - first);
  Outputs pending = {output};
  while (!pending.empty()) {
    Output source = pending.back();
    pending.pop_back();
    if (source.node >= first) {
      if (seen[source.node - first]) continue;
      seen[source.node - first] = true;
      ForEachPredecessor(graph[source.node],
                         [&](Output earlier) { pending.push_back(earlier); });
      continue;
    }
    // An input from an outer scope comes through the builder's captures.
    for (int depth = 0; !reach(source) && depth < kMaxNesting; ++depth) {
      const Node& node = graph[source.node];
      if (node.op != &ops::kSwitch && node.op != &ops::kEnter) break;
      source = node.inputs[0];
    }
  }
  Outputs missed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool added = inputs[i].node >= first;
    if (added ? !seen[inputs[i].node - first] : !reached[i]) {
      missed.push_back(inputs[i]);
    }
  }
  return missed;
}

}  // namespace sluice::tensorflow
