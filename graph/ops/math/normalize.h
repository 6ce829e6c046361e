// Ops that scale floats by a measure of their neighbours along axes. A negative
// axis counts from the end.

#ifndef GRAPH_OPS_MATH_NORMALIZE_H_
#define GRAPH_OPS_MATH_NORMALIZE_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// (x) -> y.
struct SoftmaxAttrs {
  int64_t axis = -1;
  bool to_end = false;  // treat all the axes from `axis` on as one
};
extern const OpWith<SoftmaxAttrs> kSoftmax;
extern const OpWith<SoftmaxAttrs> kLogSoftmax;

// (x[, scale[, bias]]) -> (x - mean) / sqrt(variance + epsilon) * scale + bias,
// with the moments taken over all the axes from `axis` on. Scale and bias
// broadcast to the shape of x, so instance and group normalisation are a
// Reshape away.
struct LayerNormAttrs {
  int64_t axis = -1;
  double epsilon = 0;
  bool rms = false;  // take the mean as 0
};
extern const OpWith<LayerNormAttrs> kLayerNorm;

// (x) -> x / (bias + alpha * s) ^ beta, where s sums the squares of positions
// [i - before, i + after] along the axis.
struct LocalResponseNormAttrs {
  int64_t axis = -1;
  int64_t before = 0;
  int64_t after = 0;
  double bias = 0;
  double alpha = 0;
  double beta = 0;
};
extern const OpWith<LocalResponseNormAttrs> kLocalResponseNorm;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_MATH_NORMALIZE_H_
