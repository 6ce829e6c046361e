#include "runtime/compiler.h"

#include <utility>

#include "graph/core_ops.h"
#include "graph/ops/math/elementwise.h"
#include "graph/passes/prune.h"
#include "graph/passes/widen_float16.h"
#include "kernels/run_kernel.h"

namespace sluice {
namespace {

absl::Status WidenFloat16(Graph& graph, WeightCache& weights) {
  return WidenFloat16(graph, [&](const Tensor& narrow) {
    return weights.FindOrPack(
        {&narrow}, "float32", [&]() -> absl::StatusOr<Tensor> {
          const Operation cast = ops::kCast({.dtype = DType::kFloat32});
          ASSIGN_OR_RETURN(const std::vector<Tensor> wide,
                           Evaluate(*cast.op, cast.attrs, {narrow}));
          return wide.front();
        });
  });
}

}  // namespace

absl::StatusOr<std::vector<PassReport>> Compiler::Simplify(Graph& graph) {
  Prune(graph);
  RETURN_IF_ERROR(WidenFloat16(graph, weights));
  if (optimize) return Optimize(graph, Evaluate);
  ASSIGN_OR_RETURN(const Frames frames, AnalyzeFrames(graph));
  InferShapes(graph, frames);
  return std::vector<PassReport>();
}

absl::StatusOr<std::shared_ptr<const Plan>> Compiler::PlanFor(
    Graph graph, absl::Span<const TensorInfo> feeds,
    std::vector<PassReport>* reports) {
  bool learned = false;
  bool learned_dtype = false;
  for (size_t i = 0; i < feeds.size(); ++i) {
    Node& placeholder = graph[graph.feeds[i].output.node];
    if (!feeds[i].ranked || SameKnowledge(placeholder.outputs[0], feeds[i]))
      continue;
    placeholder.Become(ops::kPlaceholder({feeds[i]}));
    learned = true;
    learned_dtype |= placeholder.outputs[0].dtype != feeds[i].dtype;
    placeholder.outputs[0] = feeds[i];
  }
  if (learned_dtype) RETURN_IF_ERROR(WidenFloat16(graph, weights));
  if (learned && optimize) {
    ASSIGN_OR_RETURN(const std::vector<PassReport> passes,
                     Optimize(graph, Evaluate));
    if (reports) reports->insert(reports->end(), passes.begin(), passes.end());
  }
  PlanOptions options = engine->plan_options;
  options.weights = &weights;
  return Plan::Create(std::move(graph), options);
}

}  // namespace sluice
