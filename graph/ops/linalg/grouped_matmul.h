// The product of a mixture of experts.

#ifndef GRAPH_OPS_LINALG_GROUPED_MATMUL_H_
#define GRAPH_OPS_LINALG_GROUPED_MATMUL_H_

#include "graph/op.h"

namespace sluice::ops {

// (float x[rows, depth], weights[groups, depth, columns], integer
// choices[rows, picks]) -> y[rows, picks, columns], where y[i][j] is x[i] times
// weights[choices[i][j]]. A choice out of range fails the run.
struct GroupedMatMulAttrs {
  bool transpose_weights = false;  // they are [groups, columns, depth]
};
extern const OpWith<GroupedMatMulAttrs> kGroupedMatMul;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_GROUPED_MATMUL_H_
