#include "graph/passes/optimize.h"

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

absl::StatusOr<int> Apply(const Rewrite& rewrite, Graph& graph,
                          Evaluator evaluate) {
  ASSIGN_OR_RETURN(const Frames frames, AnalyzeFrames(graph));
  Rewriter rewriter(graph, frames, evaluate);
  rewrite.run(rewriter);
  return std::move(rewriter).Finish();
}

}  // namespace

absl::StatusOr<std::vector<PassReport>> Optimize(Graph& graph,
                                                 Evaluator evaluate) {
  std::vector<PassReport> reports;
  const auto run = [&](const char* name,
                       absl::FunctionRef<absl::StatusOr<int>()> pass) {
    const int before = graph.size();
    ASSIGN_OR_RETURN(const int rewrites, pass());
    reports.push_back({name, rewrites, before, graph.size()});
    return absl::OkStatus();
  };
  const auto fold = [&] { return FoldConstants(graph, evaluate); };
  RETURN_IF_ERROR(run("fold constants", fold));
  RETURN_IF_ERROR(
      run("share subexpressions", [&] { return ShareSubexpressions(graph); }));

  const std::initializer_list<Rewrite> rewrites = {
#define SLUICE_REWRITE(Name, description) {Name, description},
#include "graph/passes/rewrites.inc"
#undef SLUICE_REWRITE
  };
  for (const Rewrite& rewrite : rewrites) {
    RETURN_IF_ERROR(run(rewrite.description,
                        [&] { return Apply(rewrite, graph, evaluate); }));
  }
  RETURN_IF_ERROR(run("fold constants", fold));
  return reports;
}

}  // namespace sluice
