// The likeliest labellings under connectionist temporal classification.

#ifndef GRAPH_OPS_SPARSE_BEAM_SEARCH_H_
#define GRAPH_OPS_SPARSE_BEAM_SEARCH_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// (float logits[steps,batch,classes], lengths[batch]) -> (log probabilities
// [batch,paths], and for each path, best first, a ragged tensor of int64 labels
// and splits). The last class is the blank.
struct BeamSearchAttrs {
  int64_t paths() const { return num_outputs / 2; }

  int64_t width = 1;
  bool merge_repeated = false;  // equal neighbours in a result become one
  int64_t num_outputs = 3;
};
extern const OpWith<BeamSearchAttrs> kBeamSearch;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_SPARSE_BEAM_SEARCH_H_
