#ifndef GRAPH_IMPORT_MODEL_SOURCE_H_
#define GRAPH_IMPORT_MODEL_SOURCE_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/graph.h"

namespace sluice {

// One way to call a model.
struct SourceSignature {
  struct Entry {
    std::string name;
    TensorInfo type;
    bool optional = false;  // an input with a default
    // Empty, or one for each dimension.
    std::vector<std::string> dim_names;
    // As in TensorSpec.
    std::vector<std::string> labels;
    std::string container;
  };

  std::string name;
  std::vector<Entry> inputs;
  std::vector<Entry> outputs;
  // As in the public Signature.
  std::string method;
  std::map<std::string, std::string> input_tensors, output_tensors;
};

struct ExtractRequest {
  // The name of one of the source's signatures.
  std::string signature;
  // In the user's words; the feeds are distinct.
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  // Empty, or a rank for each feed to take the place of its declared shape.
  // Only for a source that does not enforce shapes.
  std::vector<int> feed_ranks;
};

struct Extraction {
  // Its feeds and fetches are the request's, in order, used or not. It may hold
  // nodes that they do not need.
  Graph graph;
  // Every needed op that Sluice lacks, once each, as "Op" or "Op (reason)". If
  // there are any, the graph is not run.
  std::vector<std::string> unsupported_ops;
};

// A loaded model in its own format. Each Callable extracts just what it needs,
// so the rest need not be supported. All graphs from one source share its
// weights, variables and tables. Methods are called from any thread, and graphs
// may outlive the source.
class ModelSource {
 public:
  virtual ~ModelSource() = default;

  // At least one; the first is the default. A format without signatures has one
  // named "", with the model's own inputs and outputs.
  virtual absl::Span<const SourceSignature> signatures() const = 0;

  // A misspelt name is NotFound (see UnknownName), and a needed input that is
  // not fed is InvalidArgument.
  virtual absl::StatusOr<Extraction> Extract(
      const ExtractRequest& request) const = 0;

  // A graph without feeds that runs once, before the first Callable is made:
  // it fills tables and the like.
  virtual absl::StatusOr<Extraction> ExtractInitializer() const {
    return Extraction();
  }

  // What the file says about itself.
  virtual std::map<std::string, std::string> metadata() const { return {}; }

  // Whether a feed must have the shape that the model declares for it.
  virtual bool EnforcesShapes() const { return true; }

  // Whether the file could be the beginning of a longer one.
  virtual bool MayBeCutOff() const { return false; }
};

// NotFound: "no input named 'imgae'; did you mean 'image'?". `kind` is "input",
// "output" or the like.
absl::Status UnknownName(absl::string_view kind, absl::string_view name,
                         absl::Span<const std::string> known);

}  // namespace sluice

#endif  // GRAPH_IMPORT_MODEL_SOURCE_H_
