#include "graph/analysis/reach.h"

#include <utility>

namespace sluice {
namespace {

template <typename Neighbours>
std::vector<bool> Close(std::vector<bool> reached, Neighbours neighbours) {
  std::vector<NodeId> pending;
  for (NodeId id = 0; id < reached.size(); ++id) {
    if (reached[id]) pending.push_back(id);
  }
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    neighbours(id, [&](NodeId next) {
      if (!reached[next]) pending.push_back(next);
      reached[next] = true;
    });
  }
  return reached;
}

}  // namespace

std::vector<bool> WithAncestors(const Graph& graph, std::vector<bool> nodes) {
  return Close(std::move(nodes), [&](NodeId id, auto add) {
    ForEachPredecessor(graph[id], [&](Output from) { add(from.node); });
  });
}

std::vector<bool> WithInputs(
    const Graph& graph, std::vector<bool> nodes,
    absl::FunctionRef<bool(Output from, NodeId to)> follows) {
  return Close(std::move(nodes), [&](NodeId id, auto add) {
    for (const Output from : graph[id].inputs) {
      if (follows(from, id)) add(from.node);
    }
  });
}

std::vector<bool> WithDescendants(const Graph& graph, std::vector<bool> nodes) {
  std::vector<std::vector<NodeId>> consumers(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    ForEachPredecessor(
        graph[id], [&](Output from) { consumers[from.node].push_back(id); });
  }
  return Close(std::move(nodes), [&](NodeId id, auto add) {
    for (const NodeId consumer : consumers[id]) add(consumer);
  });
}

}  // namespace sluice
