// CTCBeamSearchDecoder, which gives each path as a sparse tensor.

#include "graph/ops/sparse/beam_search.h"

#include "graph/base/limits.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/sparse/sparse.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerBeamSearch(NodeContext& n) {
  const int64_t paths = n.Int("top_paths");
  if (paths < 1 || paths > kMaxOutputs / 3) {
    return Invalid("top_paths cannot be ", paths);
  }
  const Value search =
      n.Add(ops::kBeamSearch({.width = n.Int("beam_width"),
                              .merge_repeated = n.Bool("merge_repeated", true),
                              .num_outputs = 1 + 2 * paths}),
            n.inputs());
  Outputs outputs(3 * paths + 1, search);
  for (int i = 0; i < paths; ++i) {
    const Value indices =
        Unary(ops::kRaggedIndices, search.WithPort(2 + 2 * i));
    outputs[i] = indices;
    outputs[paths + i] = search.WithPort(1 + 2 * i);
    outputs[2 * paths + i] = indices.WithPort(1);
  }
  return n.Yield(outputs);
}

}  // namespace

void AddBeamSearchLowerings(LoweringTable& table) {
  table.Add("CTCBeamSearchDecoder", LowerBeamSearch,
            "decoded_indices*top_paths decoded_values*top_paths "
            "decoded_shape*top_paths log_probability");
}

}  // namespace sluice::tensorflow
