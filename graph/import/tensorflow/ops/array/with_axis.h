#ifndef GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_WITH_AXIS_H_
#define GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_WITH_AXIS_H_

#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {

// Yields all outputs of an op whose attr `axis`, an axis of inputs[0], is a
// tensor in TensorFlow. If that is computed, each axis gets a branch; folding
// usually leaves one.
absl::Status YieldWithAxis(NodeContext& n, Value axis, const Outputs& inputs,
                           absl::FunctionRef<Operation(int64_t axis)> along);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OPS_ARRAY_WITH_AXIS_H_
