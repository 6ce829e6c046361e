// Attention that keeps a matrix for each head in place of a cache of keys.

#ifndef GRAPH_OPS_LINALG_LINEAR_ATTENTION_H_
#define GRAPH_OPS_LINALG_LINEAR_ATTENTION_H_

#include <algorithm>
#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// (queries, keys, values, gates, rates, state) -> (y, next state, trace), all
// float32. The state is [batch, value_heads, key depth, value depth], and the
// other inputs and y are [batch, time, heads * depth]. At each time, for each
// head's matrix S:
//
//   S = gate * S
//   S += key (x) rate * (value - (delta ? key . S : 0))
//   y = query . S
//
// A head of the values has one gate, or one for each row of S. It has one rate,
// unless all share one. Where there are fewer heads of one kind than of
// another, neighbours share them.
struct LinearAttentionAttrs {
  int64_t result_heads() const { return std::max(query_heads, value_heads); }

  int64_t query_heads = 1;
  int64_t key_heads = 1;
  int64_t value_heads = 1;
  bool delta = false;
  // The trace is [batch, time, ...], the state after each step. Without this it
  // has no times.
  bool traces = false;
};
extern const OpWith<LinearAttentionAttrs> kLinearAttention;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_LINEAR_ATTENTION_H_
