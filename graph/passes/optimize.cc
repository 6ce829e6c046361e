#include "graph/passes/optimize.h"

#include <iterator>
#include <utility>

#include "absl/functional/function_ref.h"
#include "graph/base/status.h"
#include "graph/passes/fold_constants.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/share_subexpressions.h"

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
  Optimizer(Graph& graph, Folding& folding)
      : graph_(graph), folding_(folding) {}

  absl::StatusOr<std::vector<PassReport>> Run() && {
    const auto fold = [&](const Frames& frames) {
      return FoldConstants(graph_, frames, folding_);
    };
    const auto share = [&](const Frames& frames) {
      return ShareSubexpressions(graph_, frames);
    };
    RETURN_IF_ERROR(Pass("fold constants", fold));
    RETURN_IF_ERROR(Pass("share subexpressions", share));
    ASSIGN_OR_RETURN(const int rewrites, RunRewrites());
    if (rewrites > 0) RETURN_IF_ERROR(Pass("fold constants", fold));
    return std::move(reports_);
  }

 private:
  // A pass that replaces and removes nothing can only have moved control edges
  // to ancestors in the same frame, which leaves the frames and their order.
  absl::Status UpdateFrames() {
    if (reports_.empty() || reports_.back().rewrites > 0 ||
        reports_.back().nodes_after != reports_.back().nodes_before) {
      ASSIGN_OR_RETURN(frames_, AnalyzeFrames(graph_));
    }
    return absl::OkStatus();
  }

  absl::Status Pass(const char* name,
                    absl::FunctionRef<int(const Frames&)> pass) {
    RETURN_IF_ERROR(UpdateFrames());
    const int before = graph_.size();
    const int rewrites = pass(frames_);
    reports_.push_back({name, rewrites, before, graph_.size()});
    return absl::OkStatus();
  }

  // Most rewrites find nothing, and then the next can use the same analyses.
  absl::StatusOr<int> RunRewrites() {
    int total = 0;
    for (const Rewrite* next = kRewrites; next != std::end(kRewrites);) {
      const int size = graph_.size();
      RETURN_IF_ERROR(UpdateFrames());
      Rewriter rewriter(graph_, frames_, folding_);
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
  Folding& folding_;
  Frames frames_;
  std::vector<PassReport> reports_;
};

}  // namespace

absl::StatusOr<std::vector<PassReport>> Optimize(Graph& graph,
                                                 Folding& folding) {
  return Optimizer(graph, folding).Run();
}

}  // namespace sluice
