#include "scheduler/plan/prepared_graph.h"

#include <algorithm>
#include <utility>

#include "graph/analysis/shapes.h"
#include "graph/core_ops.h"
#include "kernels/registry.h"
#include "scheduler/plan/loop_inlining.h"

namespace sluice {
namespace {

constexpr double kDynamicCostNs = 200;
// Preparing may take memory in proportion to the output, so a larger one waits
// until a run shows that it is needed.
constexpr int64_t kLargestPreparedElements = int64_t{1} << 28;

Work PrepareWork(const Graph& graph, NodeId id, WeightCache* weights) {
  const Node& node = graph[id];
  const auto known = [](const TensorInfo& info) {
    return info.value != nullptr;
  };
  if (ops::IsStructural(*node.op) ||
      (!node.op->is(Op::kStateful) && !node.outputs.empty() &&
       std::ranges::all_of(node.outputs, known))) {
    return {};
  }
  const auto huge = [](const TensorInfo& info) {
    return info.size() > kLargestPreparedElements;
  };
  if (IsStatic(graph, id) && std::ranges::none_of(node.outputs, huge)) {
    std::vector<const TensorInfo*> inputs;
    for (const Output from : node.inputs) inputs.push_back(&graph.info(from));
    auto kernel =
        PrepareKernel({*node.op, node.attrs, inputs, node.outputs, weights});
    if (kernel.ok()) {
      const double cost_ns = kernel->cost_ns;
      return {Work::kStatic, *std::move(kernel), cost_ns};
    }
  }
  return {.kind = Work::kDynamic, .cost_ns = kDynamicCostNs};
}

}  // namespace

absl::StatusOr<PreparedGraph> PrepareGraph(Graph graph,
                                           const PlanOptions& options) {
  graph.nodes.shrink_to_fit();  // Passes leave room for several times as many.
  PreparedGraph p{.graph = std::move(graph), .options = options};
  ASSIGN_OR_RETURN(p.frames, AnalyzeFrames(p.graph));
  InferShapes(p.graph, p.frames);
  p.deadness = AnalyzeDeadness(p.graph, p.frames);

  p.work.reserve(p.graph.size());
  for (NodeId id = 0; id < p.graph.size(); ++id) {
    p.work.push_back(PrepareWork(p.graph, id, options.weights));
  }
  p.members.resize(p.frames.size());
  for (const NodeId id : p.frames.order) {
    const FrameId in = p.frames.InputFrame(p.graph, id);
    const FrameId out = p.frames.OutputFrame(p.graph, id);
    p.members[in].push_back(id);
    if (out != in) p.members[out].push_back(id);
  }
  p.inlined = ChooseInlinedLoops(p);
  for (FrameId frame = 0; frame < p.frames.size(); ++frame) {
    p.host.push_back(p.inlined[frame] ? p.host[p.frames[frame].parent] : frame);
  }
  return p;
}

}  // namespace sluice
