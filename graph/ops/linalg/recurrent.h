// The element-wise part of one step of a recurrent layer, in float32. As one op
// each, they replace a dozen nodes of a loop body and the copies that splitting
// the gates of a batch would make.

#ifndef GRAPH_OPS_LINALG_RECURRENT_H_
#define GRAPH_OPS_LINALG_RECURRENT_H_

#include "graph/op.h"

namespace sluice::ops {

// (gates[batch, 4 * units], cell[batch, units]) -> (output, next cell). With
// the gates ordered i, o, f, g:
//   next cell = sigmoid(f) * cell + sigmoid(i) * tanh(g)
//   output = sigmoid(o) * tanh(next cell)
extern const Op kLstmCell;

// (x[batch, 3 * units], h[batch, 3 * units], state[batch, units]) -> next
// state. x and h are the projected input and state, each ordered z, r, n:
//   candidate = tanh(x.n + sigmoid(x.r + h.r) * h.n)
//   next state = candidate + sigmoid(x.z + h.z) * (state - candidate)
extern const Op kGruCell;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_RECURRENT_H_
