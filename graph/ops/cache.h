// The keys and values that a decoder keeps from its earlier steps.

#ifndef GRAPH_OPS_CACHE_H_
#define GRAPH_OPS_CACHE_H_

#include "graph/op.h"

namespace sluice::ops {

// (float past[b,h,p,d], steps[b,h,s,d], int64 kept[b], rows) -> [b,h,rows,d].
// Each batch entry has its first `kept` rows of the past, then the steps, then
// zeros, so the rest of the past may hold anything. Fails unless they fit.
// `rows` is one integer.
extern const Op kAppendToCache;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CACHE_H_
