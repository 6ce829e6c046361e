// Small pieces of graphs for tests of the analyses and the scheduler.

#ifndef TESTS_SUPPORT_GRAPHS_H_
#define TESTS_SUPPORT_GRAPHS_H_

#include <cstdint>
#include <utility>

#include "graph/builder.h"
#include "graph/core_ops.h"
#include "graph/ops/math/elementwise.h"
#include "graph/passes/prune.h"

namespace sluice {

class TestBuilder : public Builder {
 public:
  Output Floats(absl::string_view name, const Shape& dims) {
    return Feed(name, TensorInfo::Of(DType::kFloat32, dims));
  }
  Output Flag(absl::string_view name) {
    return Feed(name, TensorInfo::Of(DType::kBool, {}));
  }
  Output Count(absl::string_view name) {
    return Feed(name, TensorInfo::Of(DType::kInt64, {}));
  }

  Output Named(absl::string_view name, const Operation& operation,
               absl::Span<const Output> inputs,
               absl::Span<const Output> controls = {}) {
    SetOrigin(name, operation.op->name);
    const Output output = Add(operation, inputs, controls);
    SetOrigin("", "");
    return output;
  }

  // test ? if_true() : if_false()
  template <typename True, typename False>
  Output If(Output test, True if_true, False if_false) {
    return Cond(
               test, [&] { return Outputs{if_true()}; },
               [&] { return Outputs{if_false()}; })
        .value()[0];
  }

  // for (i = 0; i < trips; ++i) value = body(i, value);
  template <typename Body>
  Output Repeat(Output trips, Output value, Body body,
                int64_t parallel_iterations = 10) {
    const auto test = [&](const Outputs& v) {
      return Add(ops::kLess, {v[0], trips});
    };
    const auto step = [&](const Outputs& v) {
      return Outputs{Add(ops::kAdd, {v[0], Int(1)}), body(v[0], v[1])};
    };
    return While({Int(0), value}, test, step, {"loop", parallel_iterations})
        .value()[1];
  }

  // The pruned graph that fetches these.
  Graph Fetching(const Outputs& outputs) {
    for (const Output output : outputs) Fetch("y", output);
    Graph pruned = std::move(*this).Finish().value();
    Prune(pruned);
    return pruned;
  }
};

// The last node of that name, after any Switch or Enter made for its inputs.
inline NodeId FindNode(const Graph& graph, absl::string_view name) {
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (graph[id].origin && graph[id].origin->name == name) return id;
  }
  return kNoNode;
}

inline int CountOp(const Graph& graph, const Op& op) {
  int count = 0;
  for (const Node& node : graph.nodes) count += node.op == &op ? 1 : 0;
  return count;
}

}  // namespace sluice

#endif  // TESTS_SUPPORT_GRAPHS_H_
