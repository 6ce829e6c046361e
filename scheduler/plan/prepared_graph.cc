#include "scheduler/plan/prepared_graph.h"

#include <algorithm>
#include <utility>

#include "graph/analysis/shapes.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "kernels/run_kernel.h"
#include "scheduler/plan/loop_inlining.h"

namespace sluice {
namespace {

constexpr double kUnknownCostNs = 200;
// A larger tensor gets no place in an arena, which every run allocates whole.
constexpr int64_t kLargestSizedElements = int64_t{1} << 28;

NodeWeights WeightsOf(const Graph& graph, const Node& node, Folding& folding) {
  NodeWeights weights;
  for (int i = 0; i < node.inputs.size(); ++i) {
    const TensorInfo& input = graph.info(node.inputs[i]);
    if (!TakesAsWeight(*node.op, i, input)) continue;
    weights.resize(node.inputs.size());
    weights[i] = input.weight ? input.weight : folding.AsWeight(*input.value);
  }
  return weights;
}

absl::StatusOr<Work> PrepareWork(PreparedGraph& p, NodeId id,
                                 Folding& folding) {
  const Node& node = p.graph[id];
  if (ops::IsStructural(*node.op) ||
      (!node.op->is(Op::kStateful) && IsConstant(node))) {
    return Work();
  }
  Work work = {.time = Work::kLate,
               .weights = WeightsOf(p.graph, node, folding)};
  work.kind = p.table.AddNode(p.graph, node, work.weights);
  const KernelKind& kind = p.table.kinds()[work.kind];
  const Kernel& kernel = kind.nominal.kernel;
  RETURN_IF_ERROR(kind.nominal.Pack(work.weights));
  work.cost_ns = kind.status.ok() ? kernel.cost_ns : kUnknownCostNs;
  work.splits = kernel.splits;
  work.in_place = kernel.in_place;

  const auto huge = [](const TensorInfo& info) {
    return Exceeds(info.count(), kLargestSizedElements);
  };
  if (!IsSized(p.graph, id) || std::ranges::any_of(node.outputs, huge)) {
    work.cost_ns = std::max(work.cost_ns, kUnknownCostNs);
  } else if (kind.varies) {
    work.time = Work::kSized;
    if (ops::IsReshape(*node.op) && node.outputs[0].is_sized())
      work.view_offsets = {0};
  } else if (kind.status.ok()) {
    work.time = Work::kFixed;
    work.view_offsets = kernel.view_offsets;
  }
  return work;
}

}  // namespace

absl::StatusOr<PreparedGraph> PrepareGraph(Graph graph,
                                           const PlanOptions& options) {
  graph.nodes.shrink_to_fit();  // Passes leave room for several times as many.
  PreparedGraph p{.graph = std::move(graph), .options = options};
  ASSIGN_OR_RETURN(p.frames, AnalyzeFrames(p.graph));
  InferShapes(p.graph, p.frames, Evaluate);
  p.deadness = AnalyzeDeadness(p.graph, p.frames);

  Folding own_folding(Evaluate);
  Folding& folding = options.folding ? *options.folding : own_folding;
  p.work.reserve(p.graph.size());
  for (NodeId id = 0; id < p.graph.size(); ++id) {
    ASSIGN_OR_RETURN(p.work.emplace_back(), PrepareWork(p, id, folding));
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
