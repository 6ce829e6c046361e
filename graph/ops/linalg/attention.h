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
  // Once transposed, each head of k and of v, on axis -3, stands for this many.
  int64_t group = 1;
  // Unless empty, Transposes of the inputs and the result.
  Shape perm_q;
  Shape perm_k;
  Shape perm_v;
  Shape perm_out;  // keeps the last axis last
};
extern const OpWith<AttentionAttrs> kAttention;

// (real past[b,h,p,d], steps[b,h,s,d], int64 kept[b], rows) -> [b,h,rows,d].
// Each batch entry has its first `kept` rows of the past, then the steps, then
// zeros, so the rest of the past may hold anything. Fails unless they fit.
// `rows` is one integer.
extern const Op kAppendToCache;

// The same on [rows,b,h,d], for a stream's state. If every entry keeps all of
// the past, that is not copied.
extern const Op kAppendToTimeline;

// (float x[b,h,t,d], cosines[b,t,p], sines[b,t,p]) -> x, with p pairs of its
// first features turned by those angles. Their b and t may be 1.
struct RotateAttrs {
  bool interleaved = false;  // a pair is neighbours, and not p apart
};
extern const OpWith<RotateAttrs> kRotate;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_ATTENTION_H_
