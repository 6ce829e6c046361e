#ifndef GRAPH_IMPORT_TENSORFLOW_OPS_MATH_ELEMENTWISE_H_
#define GRAPH_IMPORT_TENSORFLOW_OPS_MATH_ELEMENTWISE_H_

#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {

// `x` with `value` in place of each NaN.
Output NanAs(const NodeContext& c, Output x, double value);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OPS_MATH_ELEMENTWISE_H_
