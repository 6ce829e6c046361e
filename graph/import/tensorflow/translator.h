// Turns the needed part of a TensorFlow graph into one of ours, node by node.

#ifndef GRAPH_IMPORT_TENSORFLOW_TRANSLATOR_H_
#define GRAPH_IMPORT_TENSORFLOW_TRANSLATOR_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/builder.h"
#include "graph/import/model_source.h"
#include "graph/import/name_scope.h"
#include "graph/import/tensorflow/node_context.h"
#include "graph/import/tensorflow/program.h"
#include "graph/import/tensorflow/resources.h"
#include "graph/import/unsupported_ops.h"

namespace sluice::tensorflow {

// Which part of a Body to translate.
struct Selection {
  // Tensors that are given rather than computed: feeds or arguments.
  std::map<Edge, Output> given;
  std::vector<Edge> results;
  std::vector<int32_t> effects;
  // Control inputs for the whole of it.
  Outputs after;
  // Inputs of a signature that are not given, with their keys. Like
  // placeholders, they must not be needed.
  std::map<int32_t, std::string> required;
  // For a function, the attributes of the call.
  const Bindings* bindings = nullptr;
};

struct Translation {
  Outputs results;
  // Control inputs that wait for the effects.
  Outputs effects;
};

class Translator {
 public:
  Translator(const Program& program, Resources& resources)
      : program_(program), resources_(resources) {}

  const Program& program() const { return program_; }
  Resources& resources() const { return resources_; }
  Builder& builder() { return builder_; }
  bool in_function() const { return depth_ > 0; }

  // An op that Sluice lacks is no error: it is noted, and a Fail node takes its
  // place. A placeholder that is not given is noted too, and becomes a feed.
  absl::StatusOr<Translation> Translate(const Body& body,
                                        const Selection& selection);

  // Inlines a function. Its results wait for its effects, and all of it for
  // `after`.
  absl::StatusOr<Translation> Call(const Callee& callee,
                                   const Outputs& arguments,
                                   Outputs after = {});

  // Whether `output` is a constant or a feed that waits for nothing. It is then
  // live, cannot fail, and is pointless as a control input.
  bool IsFree(Output output) const;
  // `outputs` without those, and without repeats.
  Outputs WithoutFree(Outputs outputs) const;

  // The placeholders that were needed but not given, as nodes of the graph.
  const std::vector<int32_t>& missing_feeds() const { return missing_feeds_; }

  // Lists the unsupported ops that the fetches and targets turn out to need.
  absl::StatusOr<Extraction> Finish() &&;

  // Adds the next feed, in place of a tensor of the graph.
  absl::Status Feed(absl::string_view name, Edge tensor, const TensorInfo& type,
                    Selection& selection);
  // Translates the graph and finishes, fetching each result under its name.
  absl::StatusOr<Extraction> Extract(const Selection& selection,
                                     absl::Span<const std::string> fetches) &&;

 private:
  class Instance;

  absl::Status CheckFed(const Selection& selection) const;

  const Program& program_;
  Resources& resources_;
  Builder builder_;
  std::vector<int32_t> missing_feeds_;
  UnsupportedOps unsupported_;
  // Nodes that read only Literals, and a tensor whose frame each belongs in.
  std::vector<std::pair<NodeId, Output>> anchors_;
  // The outermost If, Case or While around the node at hand, for its name.
  NameScope scope_;
  int64_t translated_ = 0;
  int depth_ = 0;
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_TRANSLATOR_H_
