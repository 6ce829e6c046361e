// Computes the nodes whose inputs are constant.

#ifndef GRAPH_ANALYSIS_FOLDING_H_
#define GRAPH_ANALYSIS_FOLDING_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "graph/base/fork.h"
#include "graph/weight.h"

namespace sluice {

// Runs one op, or fails rather than make a tensor beyond `max_bytes`. It is
// handed in, so that graphs need not know of kernels.
using Evaluator = absl::StatusOr<std::vector<Tensor>> (*)(
    const Op& op, const Attrs& attrs, absl::Span<const Tensor> inputs,
    size_t max_bytes);

// Whether a node turns narrow weights into floats. Folding it takes no memory,
// whatever the size: the result is a Weight whose derivation rewrites look at.
bool WidensWeight(const Op& op, const TensorInfo& input,
                  const TensorInfo& result);

// One for each model. It remembers what was made of weights, so that every plan
// gets the same Weights, and with them the same packed forms. Thread-safe.
class Folding {
 public:
  explicit Folding(Evaluator evaluate) : evaluate_(evaluate) {}

  Evaluator evaluator() const { return evaluate_; }

  // The constant results of a stateless op, whose rule has described them as
  // `types`. Nothing unless each input has a value or a weight, or if the op
  // fails or a result would be beyond `max_bytes`.
  std::optional<std::vector<TensorInfo>> Fold(
      const Operation& operation, absl::Span<const TensorInfo* const> inputs,
      absl::Span<const TensorInfo> types, size_t max_bytes);

  // The one Weight with these elements, for a kernel to pack.
  std::shared_ptr<Weight> AsWeight(const Tensor& value);

 private:
  struct Folded {
    Operation operation;
    std::vector<TensorInfo> inputs;
    std::vector<TensorInfo> results;
  };

  absl::StatusOr<std::vector<TensorInfo>> Derive(
      const Folded& node, absl::Span<const TensorInfo> types,
      size_t max_bytes) const;

  const Evaluator evaluate_;
  ForkSafeMutex mutex_;
  absl::flat_hash_map<size_t, std::vector<Folded>> folded_;
  absl::flat_hash_map<size_t, std::vector<std::shared_ptr<Weight>>> weights_;
};

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_FOLDING_H_
