// Models that are a Graph to begin with.

#ifndef GRAPH_IMPORT_CODE_GRAPH_SOURCE_H_
#define GRAPH_IMPORT_CODE_GRAPH_SOURCE_H_

#include <memory>

#include "graph/builder.h"
#include "graph/import/model_source.h"
#include "sluice/graph_builder.h"

namespace sluice {

// Its inputs and outputs are the graph's feeds and fetches.
absl::StatusOr<std::unique_ptr<ModelSource>> SourceOf(Graph graph);

class GraphBuilder::Impl {
 public:
  absl::StatusOr<std::unique_ptr<ModelSource>> Source() const;

 private:
  friend class GraphBuilder;

  static sluice::Output Unwrap(Value value) {
    return {value.node_, value.port_};
  }
  static Outputs Unwrap(const Values& values);
  static Value Wrap(sluice::Output output);
  static Values Wrap(const Outputs& outputs);

  // On an error, `count` values that stand for nothing.
  Values Keep(const absl::StatusOr<Outputs>& results, size_t count);
  Value Add(Operation operation, const Values& inputs, const std::string& name);

  Builder builder_;
  absl::Status status_;
};

}  // namespace sluice

#endif  // GRAPH_IMPORT_CODE_GRAPH_SOURCE_H_
