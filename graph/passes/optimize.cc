#include "graph/passes/optimize.h"

#include <iterator>
#include <utility>

#include "absl/functional/function_ref.h"
#include "graph/passes/fold_constants.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/share_subexpressions.h"
#include "graph/status.h"

namespace sluice {

#define SLUICE_REWRITE(Name, description) void Name(Rewriter&);
#include "graph/passes/rewrites.inc"
#undef SLUICE_REWRITE

namespace {

struct Rewrite {
  void (*run)(Rewriter&);
  const char* description;
};

constexpr Rewrite kRewrites[] = {
#define SLUICE_REWRITE(Name, description) {Name, description},
#include "graph/passes/rewrites.inc"
#undef SLUICE_REWRITE
};

class Optimizer {
 public:
  Optimizer(Graph& graph, Evaluator evaluate)
      : graph_(graph), evaluate_(evaluate) {}

  absl::StatusOr<std::vector<PassReport>> Run() && {
    const auto fold = [&] { return FoldConstants(graph_, evaluate_); };
    RETURN_IF_ERROR(Pass("fold constants", fold));
    RETURN_IF_ERROR(Pass("share subexpressions",
                         [&] { return ShareSubexpressions(graph_); }));
    ASSIGN_OR_RETURN(const int rewrites, RunRewrites());
    if (rewrites > 0) RETURN_IF_ERROR(Pass("fold constants", fold));
    return std::move(reports_);
  }

 private:
  absl::Status Pass(const char* name,
                    absl::FunctionRef<absl::StatusOr<int>()> pass) {
    const int before = graph_.size();
    ASSIGN_OR_RETURN(const int rewrites, pass());
    reports_.push_back({name, rewrites, before, graph_.size()});
    return absl::OkStatus();
  }

  // Most rewrites find nothing, and then the next can use the same analyses.
  absl::StatusOr<int> RunRewrites() {
    int total = 0;
    for (const Rewrite* next = kRewrites; next != std::end(kRewrites);) {
      const int size = graph_.size();
      ASSIGN_OR_RETURN(const Frames frames, AnalyzeFrames(graph_));
      Rewriter rewriter(graph_, frames, evaluate_);
      for (; next != std::end(kRewrites) && !rewriter.changed(); ++next) {
        next->run(rewriter);
        reports_.push_back({next->description, 0, size, size});
      }
      total += reports_.back().rewrites = std::move(rewriter).Finish();
      reports_.back().nodes_after = graph_.size();
    }
    return total;
  }

  Graph& graph_;
  const Evaluator evaluate_;
  std::vector<PassReport> reports_;
};

}  // namespace

absl::StatusOr<std::vector<PassReport>> Optimize(Graph& graph,
                                                 Evaluator evaluate) {
  return Optimizer(graph, evaluate).Run();
}

}  // namespace sluice
