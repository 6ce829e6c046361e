#ifndef RUNTIME_STATE_PAIRS_H_
#define RUNTIME_STATE_PAIRS_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "sluice/sluice.h"

namespace sluice {

// Which outputs of a signature become which of its inputs.
struct StatePairs {
  struct Pair {
    const TensorSpec* input;
    const TensorSpec* output;
    bool is_cache;  // by its names, and so of [..., time, depth]
  };

  // What tells a merged encoder-decoder that it has a past.
  static constexpr char kHasPast[] = "use_cache_branch";

  // The result points into `model`.
  static absl::StatusOr<StatePairs> Of(const Model& model,
                                       const StreamOptions& options);

  // Zeros for a state that has not been fed. It is empty along `growing_axis`,
  // if any, and takes other open sizes from the dimensions of those names in
  // `inputs`.
  absl::StatusOr<Tensor> Initial(const Pair& pair, int growing_axis,
                                 absl::Span<const NamedTensor> inputs) const;

  const Signature* signature = nullptr;
  std::vector<Pair> pairs;
  absl::flat_hash_map<std::string, size_t> by_input;
  std::vector<std::string> other_outputs;
  bool is_merged = false;  // it has the input kHasPast
};

}  // namespace sluice

#endif  // RUNTIME_STATE_PAIRS_H_
