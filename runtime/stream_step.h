#ifndef RUNTIME_STREAM_STEP_H_
#define RUNTIME_STREAM_STEP_H_

#include <string>
#include <utility>
#include <vector>

#include "runtime/callable.h"
#include "runtime/state_pairs.h"
#include "sluice/sluice.h"

namespace sluice {

struct StateValue {
  Tensor tensor;
  int first_axis = 0;  // of the model's, as the tensor is laid out
};

// By pair, and empty before the first step. Nothing writes to its elements, so
// a step that is given up leaves the state before it whole.
using StreamState = std::vector<StateValue>;

// One step of a stream, apart from who runs its call and who keeps its state.
class StreamStep {
 public:
  // Compiles if need be. The inputs' elements must outlive the
  // step. It may write the next state into the memory of `spares`.
  static absl::StatusOr<StreamStep> Prepare(
      const Model& model, const StatePairs& pairs, StreamState state,
      absl::Span<const NamedTensor> inputs,
      absl::Span<const std::string> outputs, std::vector<Tensor> spares = {});

  Call& call() { return call_; }

  // Once the call has run.
  struct Outcome {
    std::vector<NamedTensor> outputs;
    StreamState state;
  };
  Outcome Finish() &&;

 private:
  explicit StreamStep(Callable callable) : call_{std::move(callable)} {}

  Call call_;
  std::vector<std::string> outputs_;
  StreamState state_;
  std::vector<bool> was_fed_;  // by pair
  bool is_merged_ = false;
};

}  // namespace sluice

#endif  // RUNTIME_STREAM_STEP_H_
