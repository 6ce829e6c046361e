// Attention, and the keys and values that a decoder keeps from earlier steps.

#ifndef GRAPH_OPS_LINALG_ATTENTION_H_
#define GRAPH_OPS_LINALG_ATTENTION_H_

#include "graph/op.h"

namespace sluice::ops {

// (q, k, v, [mask, [blank]]) -> MatMul(Softmax(MatMul(q, k) * scale + mask),
// v), in float32, so k is [..., depth, keys]. The mask broadcasts to the
// scores. So does bool blank[..., 1], which marks the rows whose weights are
// all 0 instead.
struct AttentionAttrs {
  double scale = 1;
  // A Softmax that gives NaN, as for a row that is all masked, gives 0 instead.
  bool zero_nans = false;
  // Unless empty, Transposes of the inputs and the result.
  Shape perm_q;
  Shape perm_k;
  Shape perm_v;
  Shape perm_out;  // keeps the last axis last
};
extern const OpWith<AttentionAttrs> kAttention;

// (float past[b,h,p,d], steps[b,h,s,d], int64 kept[b], rows) -> [b,h,rows,d].
// Each batch entry has its first `kept` rows of the past, then the steps, then
// zeros, so the rest of the past may hold anything. Fails unless they fit.
// `rows` is one integer.
extern const Op kAppendToCache;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_ATTENTION_H_
