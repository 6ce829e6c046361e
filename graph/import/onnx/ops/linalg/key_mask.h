// The masks of ONNX Runtime's attention ops, whose rank tells their form:
//
//   [batch]                 where the keys of each entry end
//   [2 * batch]             the same, and then where they start
//   [3 * batch + 2]         the ends, and then offsets that only GPUs need
//   [batch, keys]           above 0 for each key that counts
//   [batch or 1, 1]         hides nothing
//   [batch, queries, keys]  above 0 for each key that a query sees
//   [batch, 1, most, most]  the same by position, for the longest sequence

#ifndef GRAPH_IMPORT_ONNX_OPS_LINALG_KEY_MASK_H_
#define GRAPH_IMPORT_ONNX_OPS_LINALG_KEY_MASK_H_

#include "graph/import/onnx/ops/linalg/heads.h"

namespace sluice::onnx {

// Lowers by mask_filter_value the scores that input `mask` hides, if it is
// given, and hides later keys if the node is unidirectional. `shown` says that
// the scores are an output.
void MaskKeys(Attention& attention, int mask, bool shown = false);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LINALG_KEY_MASK_H_
