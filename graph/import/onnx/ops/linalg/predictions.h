// What the linear models and the tree ensembles of ai.onnx.ml share: how they
// take rows, and how their scores become predictions.

#ifndef GRAPH_IMPORT_ONNX_OPS_LINALG_PREDICTIONS_H_
#define GRAPH_IMPORT_ONNX_OPS_LINALG_PREDICTIONS_H_

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

// In the order of their numbers.
enum class Transform { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

Transform NamedTransform(LoweringContext& n);
Value Transformed(Value scores, Transform transform);

// Input 0 as a matrix; a vector is one row.
Value Rows(LoweringContext& n, DType dtype);
// The classes: strings, or else the attribute named `integers`.
Tensor Labels(LoweringContext& n, const char* integers);

// These yield a label and the transformed scores for each row.
absl::Status YieldBestClass(Value scores, const Tensor& labels,
                            Transform transform);
// For two classes of which only the second has a score, which decides at
// `threshold`. The first gets `total - score`.
absl::Status YieldEitherClass(Value score, const Tensor& labels,
                              Transform transform, double threshold,
                              double total);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LINALG_PREDICTIONS_H_
