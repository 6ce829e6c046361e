// What scheduling costs: for a node and for an iteration.

#include <benchmark/benchmark.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "runtime/model.h"
#include "sluice/graph_builder.h"

namespace sluice {
namespace {

using Value = GraphBuilder::Value;
using Values = GraphBuilder::Values;

constexpr int kNodes = 5000;
constexpr int kWidth = 16;
constexpr int64_t kTrips = 10'000;

// Node i reads these two of the values before it, of which the first 8 are the
// input.
std::array<int, 2> InputsOf(int i) { return {i, i + 1 + i * 5 % 7}; }

void ReportPer(benchmark::State& state, const char* name, int64_t count) {
  state.counters[name] = {static_cast<double>(count),
                          benchmark::Counter::kIsIterationInvariantRate |
                              benchmark::Counter::kInvert};
}

// Unoptimised, so that every node is still there to be scheduled.
void Time(benchmark::State& state, const GraphBuilder& graph, double grain_ns) {
  const Engine engine({.threads = 1});
  Internals::ImplOf(engine).plan_options.grain_ns = grain_ns;
  const Callable callable =
      *engine.Load(graph, {.optimize = false})->Prepare({"x"}, {});
  const Tensor inputs[] = {*Tensor::Zeros(DType::kFloat32, {kWidth})};
  Tensor outputs[1];
  if (!callable.Run(inputs, outputs).ok())
    state.SkipWithError("the run failed");
  for (auto unused : state) callable.Run(inputs, outputs).IgnoreError();
}

void Node(benchmark::State& state, double grain_ns) {
  GraphBuilder g;
  Values values(8, g.Input("x", DType::kFloat32, Shape{kWidth}));
  for (int i = 0; i < kNodes; ++i) {
    values.push_back(
        g.Apply("Maximum", {values[InputsOf(i)[0]], values[InputsOf(i)[1]]}));
  }
  g.Output("y", g.Concat({values.end() - 8, values.end()}, 0));
  Time(state, g, grain_ns);
  ReportPer(state, "per_node", kNodes);
}
BENCHMARK_CAPTURE(Node, default_grain, kDefaultGrainNs);
BENCHMARK_CAPTURE(Node, grain_of_20_ns, 20);
BENCHMARK_CAPTURE(Node, grain_of_one_node, kFinestGrain);

void NodeOnTbbFlowGraph(benchmark::State& state) {
  using Message = tbb::flow::continue_msg;
  tbb::task_arena(1).execute([&] {
    tbb::flow::graph graph;
    tbb::flow::broadcast_node<Message> start(graph);
    std::deque<tbb::flow::continue_node<Message>> nodes;
    std::vector<std::array<float, kWidth>> values(8 + kNodes);
    for (int i = 0; i < kNodes; ++i) {
      nodes.emplace_back(graph, [&values, i, from = InputsOf(i)](Message) {
        std::ranges::transform(values[from[0]], values[from[1]],
                               values[8 + i].begin(),
                               [](float a, float b) { return std::max(a, b); });
      });
      if (InputsOf(i)[1] < 8) make_edge(start, nodes.back());
      for (const int from : InputsOf(i)) {
        if (from >= 8) make_edge(nodes[from - 8], nodes.back());
      }
    }
    for (auto unused : state) {
      start.try_put({});
      graph.wait_for_all();
    }
  });
  ReportPer(state, "per_node", kNodes);
}
BENCHMARK(NodeOnTbbFlowGraph);

// A counter and one op on a vector.
void Iteration(benchmark::State& state, double grain_ns) {
  GraphBuilder g;
  const auto number = [&](int64_t value) {
    return g.Constant(Tensor::Scalar(value));
  };
  const Values last = g.While(
      {number(0), g.Input("x", DType::kFloat32, Shape{kWidth})},
      [&](const Values& v) {
        return g.Apply("Less", {v[0], number(kTrips)});
      },
      [&](const Values& v) {
        return Values{g.Apply("Add", {v[0], number(1)}),
                      g.Apply("Neg", {v[1]})};
      });
  g.Output("y", last[1]);
  Time(state, g, grain_ns);
  ReportPer(state, "per_iteration", kTrips);
}
BENCHMARK_CAPTURE(Iteration, back_edge, kDefaultGrainNs);
BENCHMARK_CAPTURE(Iteration, on_frames, kFinestGrain);

}  // namespace
}  // namespace sluice
