#include <utility>

#include "graph/passes/prune.h"
#include "kernels/run_kernel.h"
#include "runtime/internals.h"

namespace sluice {

absl::StatusOr<std::vector<PassReport>> Compiler::Simplify(Graph& graph) const {
  Prune(graph);
  if (optimize) return Optimize(graph, Evaluate);
  ASSIGN_OR_RETURN(const Frames frames, AnalyzeFrames(graph));
  InferShapes(graph, frames);
  return std::vector<PassReport>();
}

absl::StatusOr<std::shared_ptr<const Plan>> Compiler::PlanFor(
    Graph graph, absl::Span<const TensorInfo> feeds,
    std::vector<PassReport>* reports) {
  bool learned = false;
  for (size_t i = 0; i < feeds.size(); ++i) {
    Node& placeholder = graph[graph.feeds[i].output.node];
    if (!feeds[i].ranked || SameKnowledge(placeholder.outputs[0], feeds[i]))
      continue;
    placeholder.attrs = {{"dtype", feeds[i].dtype}, {"shape", feeds[i].dims}};
    learned = true;
  }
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
