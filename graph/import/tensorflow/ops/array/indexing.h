#ifndef GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_INDEXING_H_
#define GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_INDEXING_H_

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"

namespace sluice::tensorflow {

// Makes the node unsupported if it asks to pass over indices out of range.
void RefuseIgnoredIndices(const NodeContext& c);

// The updates for a scatter of ours. TensorFlow's Min and Max pass over NaNs.
Output ScatterUpdates(const NodeContext& c, ops::ScatterMode mode,
                      Output updates);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_INDEXING_H_
