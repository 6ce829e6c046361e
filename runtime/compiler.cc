#include "runtime/compiler.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/core_ops.h"
#include "graph/passes/widen_float16.h"
#include "graph/tensor/symbols.h"

namespace sluice {
namespace {

// Gives each open dimension of the feeds a symbol. Those of different feeds
// that have one name are likely equal, and share it under an assumption.
void AddSymbols(Graph& graph, const DimNames& names,
                absl::Span<const Tensor> example) {
  graph.symbols = std::make_shared<Symbols>();
  absl::flat_hash_map<std::string, Dim> named;
  for (int feed = 0; feed < graph.feeds.size(); ++feed) {
    Node& placeholder = graph[graph.feeds[feed].output.node];
    TensorInfo type = placeholder.outputs[0];
    if (!example.empty()) {
      const Tensor& given = example[feed];
      if (!type.ranked) type = TensorInfo::Ranked(type.dtype, given.rank());
      type.dtype = given.dtype();
    }
    const auto name_of = [&](int axis) {
      return feed < names.size() && axis < names[feed].size()
                 ? names[feed][axis]
                 : "";
    };
    for (int axis = 0; axis < type.rank(); ++axis) {
      Dim& dim = type.dims[axis];
      if (dim.is_known()) continue;
      dim = graph.symbols->OfFeed(feed, axis,
                                  example.empty()
                                      ? std::nullopt
                                      : std::optional(example[feed].dim(axis)));
      const auto twin = named.find(name_of(axis));
      if (twin != named.end() && !Differ(twin->second, dim)) dim = twin->second;
    }
    for (int axis = 0; axis < type.rank(); ++axis) {
      // A name that a feed repeats, such as "?", names nothing.
      if (!name_of(axis).empty() &&
          std::ranges::count(names[feed], name_of(axis)) == 1) {
        named.try_emplace(name_of(axis), type.dims[axis]);
      }
    }
    placeholder.Become(ops::kPlaceholder({type}));
    placeholder.outputs[0] = std::move(type);
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> Compiler::PlanFor(
    Graph graph, const DimNames& names, absl::Span<const Tensor> example,
    std::vector<PassReport>* reports) {
  AddSymbols(graph, names, example);
  RETURN_IF_ERROR(WidenFloat16(graph, folding));
  if (optimize) {
    ASSIGN_OR_RETURN(std::vector<PassReport> passes, Optimize(graph, folding));
    if (reports) *reports = std::move(passes);
  }
  PlanOptions options = engine->plan_options;
  options.folding = &folding;
  return Plan::Create(std::move(graph), options);
}

}  // namespace sluice
