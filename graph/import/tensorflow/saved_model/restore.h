// Which of a SavedModel's variables and tables matter, and filling those.

#ifndef GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_RESTORE_H_
#define GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_RESTORE_H_

#include <set>
#include <string>

#include "absl/status/status.h"
#include "graph/graph.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::tensorflow {

struct ObjectUses {
  // Adds what the nodes from `first` on do. An object that goes where it cannot
  // be followed, as into a Merge, counts as written.
  void Add(const Graph& graph, NodeId first = 0);

  std::set<Object*> used;
  std::set<Object*> written;
};

// Carries out the restore op, whose translation is the nodes before `gate`, for
// the objects in `used` alone. A plain assignment from the checkpoint is made
// at once; any other effect is left to the graph, as a control input of `gate`.
absl::Status Restore(const std::string& folder, const std::set<Object*>& used,
                     NodeId gate, Graph& graph);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_RESTORE_H_
