#ifndef RUNTIME_COMPILER_H_
#define RUNTIME_COMPILER_H_

#include <memory>
#include <string>
#include <vector>

#include "graph/analysis/folding.h"
#include "graph/passes/optimize.h"
#include "kernels/run_kernel.h"
#include "runtime/engine.h"
#include "scheduler/plan/plan.h"

namespace sluice {

// For each feed, what the model calls its dimensions. Any list may be short.
using DimNames = std::vector<std::vector<std::string>>;

// What a Callable needs of its model, so that the source may go before it does.
struct Compiler {
  // Plans a pruned graph for all the requests that answer its questions about
  // sizes as `example` does. That is empty, or has a tensor for each feed.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(
      Graph graph, const DimNames& names, absl::Span<const Tensor> example,
      std::vector<PassReport>* reports = nullptr);

  std::shared_ptr<Engine::Impl> engine;
  bool optimize = true;
  Folding folding{Evaluate};
};

}  // namespace sluice

#endif  // RUNTIME_COMPILER_H_
