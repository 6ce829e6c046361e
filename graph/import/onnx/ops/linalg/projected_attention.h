// What ONNX Runtime's Attention shares with its quantised form.

#ifndef GRAPH_IMPORT_ONNX_OPS_LINALG_PROJECTED_ATTENTION_H_
#define GRAPH_IMPORT_ONNX_OPS_LINALG_PROJECTED_ATTENTION_H_

#include <optional>

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

// Positions of optional inputs.
struct SelfAttentionInputs {
  int offsets;
  int mask;
  int past;  // keys and values, stacked
  std::optional<int> bias;
};

// `product` holds the queries, keys and values side by side, before offsets.
absl::Status YieldSelfAttention(Value product, const SelfAttentionInputs& at);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LINALG_PROJECTED_ATTENTION_H_
