#include "graph/passes/prune.h"

#include <utility>

#include "graph/analysis/reach.h"

namespace sluice {

void Prune(Graph& graph) {
  PruneTo(graph, {});
  // From here on, being in the graph is reason enough to run.
  graph.targets.clear();
}

void PruneTo(Graph& graph, std::vector<bool> roots) {
  const auto for_each_root = [&](auto visit) {
    for (NamedOutput& feed : graph.feeds) visit(feed.output.node);
    for (NamedOutput& fetch : graph.fetches) visit(fetch.output.node);
    for (NodeId& target : graph.targets) visit(target);
  };
  roots.resize(graph.size());
  for_each_root([&](NodeId id) { roots[id] = true; });
  const std::vector<bool> kept = WithAncestors(graph, std::move(roots));

  std::vector<NodeId> new_id(graph.size(), kNoNode);
  NodeId count = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!kept[id]) continue;
    if (id != count) graph[count] = std::move(graph[id]);
    new_id[id] = count++;
  }
  graph.nodes.resize(count);
  for (Node& node : graph.nodes) {
    ForEachPredecessor(node,
                       [&](Output& from) { from.node = new_id[from.node]; });
  }
  for_each_root([&](NodeId& id) { id = new_id[id]; });
}

}  // namespace sluice
