#include "runtime/stream_step.h"

#include <algorithm>
#include <utility>

#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"
#include "graph/passes/grow_state.h"
#include "kernels/run_kernel.h"
#include "runtime/internals.h"
#include "runtime/model.h"

namespace sluice {
namespace {

absl::StatusOr<Tensor> Transposed(const Tensor& x, const Shape& perm) {
  if (std::ranges::is_sorted(perm)) return x;
  ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                   Evaluate(ops::kTranspose, {},
                            {x, Tensor::Vector<int64_t>(perm)}, SIZE_MAX));
  return results[0];
}

// `x`, which has the model's axis `from` first, with its axis `to` first.
absl::StatusOr<Tensor> Relaid(const Tensor& x, int from, int to) {
  if (from == to) return x;
  ASSIGN_OR_RETURN(
      const Tensor plain,
      Transposed(x, ops::InversePermutation(AxisFirst(from, x.rank()))));
  return Transposed(plain, AxisFirst(to, x.rank()));
}

}  // namespace

absl::StatusOr<StreamStep> StreamStep::Prepare(
    const Model& model, const StatePairs& pairs, StreamState state,
    absl::Span<const NamedTensor> inputs, absl::Span<const std::string> outputs,
    std::vector<Tensor> spares) {
  const size_t count = pairs.pairs.size();
  const bool first = state.empty();
  std::vector<const Tensor*> fed(count);
  std::vector<NamedTensor> others;
  for (const NamedTensor& input : inputs) {
    const auto pair = pairs.by_input.find(input.name);
    if (pair == pairs.by_input.end()) {
      others.push_back(input);
    } else if (std::exchange(fed[pair->second], &input.tensor) != nullptr) {
      return Invalid("input '", input.name, "' is given twice");
    }
  }
  if (pairs.is_merged && std::ranges::count(others, StatePairs::kHasPast,
                                            &NamedTensor::name) == 0) {
    const bool has_past = fed[0] != nullptr ? fed[0]->size() > 0 : !first;
    others.push_back({StatePairs::kHasPast, Tensor::Vector<bool>({has_past})});
  }
  std::ranges::sort(others, {}, &NamedTensor::name);

  if (outputs.empty()) outputs = pairs.other_outputs;
  std::vector<std::string> feeds;
  std::vector<std::string> fetches(outputs.begin(), outputs.end());
  for (const NamedTensor& input : others) feeds.push_back(input.name);
  for (const StatePairs::Pair& pair : pairs.pairs) {
    feeds.push_back(pair.input->name);
    fetches.push_back(pair.output->name);
  }
  Model::Impl& impl = Internals::ImplOf(model);
  ASSIGN_OR_RETURN(
      const ExtractRequest request,
      impl.Resolve(std::move(feeds), fetches, pairs.signature->name));
  ASSIGN_OR_RETURN(Callable callable, impl.Prepare(request, count));
  const std::vector<int>& growing_axes =
      Internals::ImplOf(callable).growing_axes();

  StreamStep step(std::move(callable));
  Call& call = step.call_;
  call.outputs.resize(outputs.size());
  for (NamedTensor& input : others)
    call.inputs.push_back(std::move(input.tensor));
  state.resize(count);
  spares.resize(count);
  for (size_t i = 0; i < count; ++i) {
    StateValue& value = state[i];
    const int axis = std::max(growing_axes[i], 0);
    if (fed[i] != nullptr) {
      if (axis > 0) {
        // Once it is laid out anew, an error would show other dimensions.
        const TensorSpec& spec = *pairs.pairs[i].input;
        RETURN_IF_ERROR(CheckFeed(
            spec.name, TensorInfo::Of(spec.dtype, *spec.shape), *fed[i]));
      }
      value = {*fed[i]};
    } else if (first) {
      ASSIGN_OR_RETURN(value.tensor,
                       pairs.Initial(pairs.pairs[i], growing_axes[i], inputs));
    }
    ASSIGN_OR_RETURN(value.tensor,
                     Relaid(value.tensor, value.first_axis, axis));
    value.first_axis = axis;
    call.inputs.push_back(value.tensor);
    call.outputs.push_back(std::move(spares[i]));
    step.was_fed_.push_back(fed[i] != nullptr);
  }
  step.outputs_.assign(outputs.begin(), outputs.end());
  step.state_ = std::move(state);
  step.is_merged_ = pairs.is_merged;
  return step;
}

StreamStep::Outcome StreamStep::Finish() && {
  for (size_t i = 0; i < state_.size(); ++i) {
    Tensor& next = call_.outputs[outputs_.size() + i];
    // After its first step, a merged decoder gives empty encoder caches.
    if (!is_merged_ || next.size() > 0) {
      state_[i].tensor = std::move(next);
    } else if (was_fed_[i]) {
      state_[i].tensor = state_[i].tensor.Clone();
    }
  }
  call_.inputs.clear();
  Outcome outcome = {.state = std::move(state_)};
  for (size_t i = 0; i < outputs_.size(); ++i) {
    outcome.outputs.push_back(
        {std::move(outputs_[i]), std::move(call_.outputs[i])});
  }
  return outcome;
}

}  // namespace sluice
