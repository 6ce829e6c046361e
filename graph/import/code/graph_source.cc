#include "graph/import/code/graph_source.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/analysis/reach.h"
#include "graph/base/status.h"

namespace sluice {
namespace {

// The named tensors of one kind.
class Names {
 public:
  explicit Names(const char* kind) : kind_(kind) {}

  absl::Status Add(const std::vector<NamedOutput>& tensors) {
    for (const NamedOutput& tensor : tensors) {
      if (!outputs_.emplace(tensor.name, tensor.output).second) {
        return Invalid("there is more than one ", kind_, " named '",
                       tensor.name, "'");
      }
      names_.push_back(tensor.name);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<NamedOutput>> Find(
      const std::vector<std::string>& names) const {
    std::vector<NamedOutput> tensors;
    for (const std::string& name : names) {
      const auto found = outputs_.find(name);
      if (found == outputs_.end()) return UnknownName(kind_, name, names_);
      tensors.push_back({name, found->second});
    }
    return tensors;
  }

 private:
  const char* kind_;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, Output> outputs_;
};

class GraphSource final : public ModelSource {
 public:
  absl::Status Adopt(Graph graph) {
    graph_ = std::move(graph);
    for (const NamedOutput& feed : graph_.feeds) {
      signature_.inputs.push_back({feed.name, graph_.info(feed.output).Type()});
    }
    for (const NamedOutput& fetch : graph_.fetches) {
      signature_.outputs.push_back(
          {fetch.name, graph_.info(fetch.output).Type()});
    }
    RETURN_IF_ERROR(inputs_.Add(graph_.feeds));
    return outputs_.Add(graph_.fetches);
  }

  absl::Span<const SourceSignature> signatures() const override {
    return {&signature_, 1};
  }

  absl::StatusOr<Extraction> Extract(
      const ExtractRequest& request) const override {
    Graph graph = graph_;
    ASSIGN_OR_RETURN(graph.feeds, inputs_.Find(request.feeds));
    ASSIGN_OR_RETURN(graph.fetches, outputs_.Find(request.fetches));
    std::vector<bool> unfed(graph.size());
    for (const NamedOutput& fetch : graph.fetches)
      unfed[fetch.output.node] = true;
    for (const NodeId target : graph.targets) unfed[target] = true;
    unfed = WithAncestors(graph, std::move(unfed));
    for (const NamedOutput& feed : graph.feeds) unfed[feed.output.node] = false;
    for (const NamedOutput& input : graph_.feeds) {
      if (unfed[input.output.node])
        return Invalid("input '", input.name, "' must be fed");
    }
    return Extraction{std::move(graph)};
  }

 private:
  Graph graph_;
  SourceSignature signature_;
  Names inputs_{"input"};
  Names outputs_{"output"};
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelSource>> SourceOf(Graph graph) {
  auto source = std::make_unique<GraphSource>();
  RETURN_IF_ERROR(source->Adopt(std::move(graph)));
  return source;
}

}  // namespace sluice
