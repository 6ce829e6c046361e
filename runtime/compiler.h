#ifndef RUNTIME_COMPILER_H_
#define RUNTIME_COMPILER_H_

#include <memory>
#include <vector>

#include "graph/passes/optimize.h"
#include "kernels/weight_cache.h"
#include "runtime/engine.h"
#include "scheduler/plan/plan.h"

namespace sluice {

// What a Callable needs of its model, so that the source may go before it does.
struct Compiler {
  // Prunes the graph and, if the model is to be, optimises it.
  absl::StatusOr<std::vector<PassReport>> Simplify(Graph& graph);
  // Plans a simplified graph for what `feeds` add to its own types.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(
      Graph graph, absl::Span<const TensorInfo> feeds,
      std::vector<PassReport>* reports = nullptr);

  std::shared_ptr<Engine::Impl> engine;
  bool optimize = true;
  WeightCache weights;
};

}  // namespace sluice

#endif  // RUNTIME_COMPILER_H_
