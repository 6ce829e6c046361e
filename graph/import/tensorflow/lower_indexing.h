#ifndef GRAPH_IMPORT_TENSORFLOW_LOWER_INDEXING_H_
#define GRAPH_IMPORT_TENSORFLOW_LOWER_INDEXING_H_

#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {

// Makes the node unsupported if it asks to pass over indices out of range.
void RefuseIgnoredIndices(const NodeContext& c);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_LOWER_INDEXING_H_
