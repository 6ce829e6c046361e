#ifndef GRAPH_IMPORT_TENSORFLOW_CUSTOM_OPS_H_
#define GRAPH_IMPORT_TENSORFLOW_CUSTOM_OPS_H_

#include "absl/types/span.h"
#include "graph/import/tensorflow/lowering.h"
#include "sluice/custom_op.h"

namespace sluice::tensorflow {

// A row for each of the application's ops.
LoweringTable CustomLowerings(absl::Span<const CustomOp> custom_ops);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_CUSTOM_OPS_H_
