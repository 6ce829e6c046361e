#ifndef GRAPH_IMPORT_TENSORFLOW_OPS_STATE_NAMES_H_
#define GRAPH_IMPORT_TENSORFLOW_OPS_STATE_NAMES_H_

#include <string>

#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {

// The names of the variable and the table that a node stands for. Nodes with
// one name share one object.
std::string VariableName(NodeContext& n);
std::string TableName(NodeContext& n);
// Whether the node makes a variable of its own each time that it runs.
bool IsAnonymousVariable(NodeContext& n);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OPS_STATE_NAMES_H_
