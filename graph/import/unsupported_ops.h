#ifndef GRAPH_IMPORT_UNSUPPORTED_OPS_H_
#define GRAPH_IMPORT_UNSUPPORTED_OPS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "graph/graph.h"

namespace sluice {

// What a model needs and Sluice lacks. An importer notes such an op and goes
// on, so that the user learns of all of them at once.
class UnsupportedOps {
 public:
  // "Op (reason)", or "Op" if there is no more to say than that it is unknown.
  static std::string Describe(absl::string_view op, absl::string_view reason);

  // With a `stand_in`, the op counts only if the graph needs that node.
  void Note(absl::string_view op, absl::string_view reason,
            std::optional<NodeId> stand_in = {});
  bool empty() const { return entries_.empty(); }

  // The descriptions, sorted and without repeats. If there are stand-ins,
  // `needed` says of each node of the graph whether it is.
  std::vector<std::string> List(const std::vector<bool>& needed = {}) const;

 private:
  struct Entry {
    std::string description;
    std::optional<NodeId> stand_in;
  };

  std::vector<Entry> entries_;
};

}  // namespace sluice

#endif  // GRAPH_IMPORT_UNSUPPORTED_OPS_H_
