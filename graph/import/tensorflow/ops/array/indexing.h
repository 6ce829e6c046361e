#ifndef GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_INDEXING_H_
#define GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_INDEXING_H_

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"

namespace sluice::tensorflow {

// Makes the node unsupported if it asks to pass over indices out of range.
void RefuseIgnoredIndices(NodeContext& n);

// As the node gives them.
ops::StridedSliceAttrs SliceMasks(NodeContext& n);

// `x` with `value` in place of each NaN.
Value NanAs(Value x, double value);

// The updates for a scatter of ours. TensorFlow's Min and Max pass over NaNs.
Value ScatterUpdates(ops::ScatterMode mode, Value updates);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_INDEXING_H_
