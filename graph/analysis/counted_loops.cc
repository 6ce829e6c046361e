#include "graph/analysis/counted_loops.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "graph/core_ops.h"
#include "graph/ops/math/elementwise.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// Exporters spell a loop without a count as one of 2^63 - 1 trips.
constexpr int64_t kMostTrips = std::numeric_limits<int32_t>::max();
constexpr int kDeepestConjunction = 4;

std::optional<int64_t> KnownInteger(const Graph& graph, Output x) {
  const Tensor* value = graph.value(x);
  if (!value || value->size() != 1 || !IsSignedInteger(value->dtype()))
    return std::nullopt;
  return IntAt(*value, 0);
}

struct Loop {
  // Whether `test` holds only while a counter is below its bound.
  bool Counts(Output test, int depth = 0) const {
    const Node& node = graph[deadness.Source(test).node];
    if (node.op == &ops::kLogicalAnd && depth < kDeepestConjunction) {
      return Counts(node.inputs[0], depth + 1) ||
             Counts(node.inputs[1], depth + 1);
    }
    return node.op == &ops::kLess &&
           IsCounter(deadness.Source(node.inputs[0])) &&
           IsBound(deadness.Source(node.inputs[1]));
  }

  bool IsCounter(Output x) const {
    const std::optional<Output> next = Next(x);
    if (!next) return false;
    const Node& step = graph[next->node];
    return step.op == &ops::kAdd && deadness.Source(step.inputs[0]) == x &&
           KnownInteger(graph, step.inputs[1]) == 1;
  }

  bool IsBound(Output x) const {
    const std::optional<int64_t> trips = KnownInteger(graph, x);
    return trips ? *trips <= kMostTrips : !Contains(x) || Next(x) == x;
  }

  // What `x` becomes in the next iteration, if it is a variable of this loop.
  std::optional<Output> Next(Output x) const {
    const Node& merge = graph[x.node];
    if (merge.op != &ops::kMerge || x.port != 0 || !Contains(x))
      return std::nullopt;
    for (const Output from : merge.inputs) {
      if (graph[from.node].op == &ops::kNextIteration)
        return deadness.Source(graph[from.node].inputs[0]);
    }
    return std::nullopt;
  }

  bool Contains(Output x) const {
    return frames.OutputFrame(graph, x.node) == id;
  }

  const Graph& graph;
  const Frames& frames;
  const Deadness& deadness;
  FrameId id;
};

}  // namespace

std::vector<bool> FindCountedLoops(const Graph& graph, const Frames& frames,
                                   const Deadness& deadness) {
  std::vector<bool> counted(frames.size());
  for (const auto& [test, atom] : deadness.conditions) {
    const Loop loop = {graph, frames, deadness,
                       frames.OutputFrame(graph, test.node)};
    const Deadness::LoopFacts& facts = deadness.loops[loop.id];
    if (!facts.well_formed || facts.continues == kNever) continue;
    const auto terms = deadness.predicates.Terms(facts.continues);
    if (std::ranges::count(terms, std::pair(atom, true)) > 0 &&
        loop.Counts(test))
      counted[loop.id] = true;
  }
  return counted;
}

}  // namespace sluice
