// A GraphDef, any of whose tensors may be fed or fetched.

#include <utility>

#include "graph/base/status.h"
#include "graph/import/tensorflow/import.h"
#include "graph/import/tensorflow/own_signature.h"
#include "graph/import/tensorflow/parser.h"
#include "graph/import/tensorflow/translator.h"

namespace sluice::tensorflow {
namespace {

class GraphSource final : public ModelSource {
 public:
  GraphSource(std::unique_ptr<const Program> program, bool has_versions)
      : program_(std::move(program)),
        signature_(OwnSignature(*program_)),
        has_versions_(has_versions) {}

  absl::Span<const SourceSignature> signatures() const override {
    return {&signature_, 1};
  }

  absl::StatusOr<Extraction> Extract(
      const ExtractRequest& request) const override {
    ASSIGN_OR_RETURN(const std::vector<Edge> feeds,
                     FindTensors(request.feeds, "input"));
    Selection selection;
    ASSIGN_OR_RETURN(selection.results, FindTensors(request.fetches, "output"));

    Translator translator(*program_, resources_);
    const std::vector<TensorInfo> types = FeedTypes(*program_, feeds);
    for (size_t i = 0; i < feeds.size(); ++i) {
      RETURN_IF_ERROR(
          translator.Feed(request.feeds[i], feeds[i], types[i], selection));
    }
    return std::move(translator).Extract(selection, request.fetches);
  }

  // Its nodes are not counted or enclosed, but `versions` is written last.
  bool MayBeCutOff() const override { return !has_versions_; }

 private:
  absl::StatusOr<std::vector<Edge>> FindTensors(
      const std::vector<std::string>& names, absl::string_view kind) const {
    std::vector<Edge> tensors;
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(tensors.emplace_back(),
                       program_->FindTensor(name, kind));
    }
    return tensors;
  }

  const std::unique_ptr<const Program> program_;
  const SourceSignature signature_;
  const bool has_versions_;
  mutable Resources resources_{""};
};

absl::StatusOr<std::unique_ptr<ModelSource>> Import(
    absl::StatusOr<GraphDef> parsed, const ImportOptions& options) {
  ASSIGN_OR_RETURN(GraphDef graph, std::move(parsed));
  const bool has_versions = graph.has_versions;
  ASSIGN_OR_RETURN(auto program,
                   Program::Create(std::move(graph), options.custom_ops));
  return std::make_unique<GraphSource>(std::move(program), has_versions);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelSource>> ImportGraphDef(
    absl::string_view bytes, const ImportOptions& options) {
  return Import(ParseGraphDef(bytes, Encoding::kBinary), options);
}

absl::StatusOr<std::unique_ptr<ModelSource>> ImportGraphDefFile(
    const std::string& path, const ImportOptions& options) {
  return Import(ParseGraphDefFile(path), options);
}

absl::StatusOr<std::unique_ptr<ModelSource>> ImportGraphDefText(
    absl::string_view text, const ImportOptions& options) {
  return Import(ParseGraphDef(text, Encoding::kText), options);
}

}  // namespace sluice::tensorflow
