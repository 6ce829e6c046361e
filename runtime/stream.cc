#include "runtime/stream.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"
#include "graph/passes/grow_state.h"
#include "kernels/growing.h"
#include "kernels/run_kernel.h"
#include "runtime/boundary.h"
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

absl::StatusOr<Stream> Stream::Impl::Create(Model model,
                                            const StreamOptions& options,
                                            Runner runner) {
  ASSIGN_OR_RETURN(StatePairs pairs, StatePairs::Of(model, options));
  return Internals::HandleOf<Stream>(
      std::make_shared<Impl>(std::make_shared<const Setup>(
          Setup{std::move(model), std::move(pairs), std::move(runner)})));
}

absl::StatusOr<std::vector<NamedTensor>> Stream::Impl::Run(
    absl::Span<const NamedTensor> inputs, absl::Span<const std::string> outputs,
    const RunOptions& options) {
  if (stepping_.exchange(true)) {
    return absl::FailedPreconditionError(
        "the stream is in the middle of a step");
  }
  const absl::Cleanup done = [&] { stepping_ = false; };
  std::unique_lock lock(mutex_);
  State state = state_;
  const uint64_t resets = resets_;
  lock.unlock();
  ASSIGN_OR_RETURN(std::vector<NamedTensor> results,
                   Step(inputs, outputs, options, state));
  lock.lock();
  if (resets == resets_) state_.swap(state);
  lock.unlock();
  spares_.clear();
  for (Value& old : state) {
    spares_.push_back(OutlivesRun(old.tensor) ? Tensor()
                                              : std::move(old.tensor));
  }
  return results;
}

absl::StatusOr<std::vector<NamedTensor>> Stream::Impl::Step(
    absl::Span<const NamedTensor> inputs, absl::Span<const std::string> outputs,
    const RunOptions& options, State& state) {
  const StatePairs& setup = setup_->pairs;
  const size_t count = setup.pairs.size();
  const bool first = state.empty();
  std::vector<const Tensor*> fed(count);
  std::vector<NamedTensor> others;
  for (const NamedTensor& input : inputs) {
    const auto pair = setup.by_input.find(input.name);
    if (pair == setup.by_input.end()) {
      others.push_back(input);
    } else if (std::exchange(fed[pair->second], &input.tensor) != nullptr) {
      return Invalid("input '", input.name, "' is given twice");
    }
  }
  if (setup.is_merged && std::ranges::count(others, StatePairs::kHasPast,
                                            &NamedTensor::name) == 0) {
    const bool has_past = fed[0] != nullptr ? fed[0]->size() > 0 : !first;
    others.push_back({StatePairs::kHasPast, Tensor::Vector<bool>({has_past})});
  }
  std::ranges::sort(others, {}, &NamedTensor::name);

  if (outputs.empty()) outputs = setup.other_outputs;
  std::vector<std::string> feeds;
  std::vector<std::string> fetches(outputs.begin(), outputs.end());
  for (const NamedTensor& input : others) feeds.push_back(input.name);
  for (const StatePairs::Pair& pair : setup.pairs) {
    feeds.push_back(pair.input->name);
    fetches.push_back(pair.output->name);
  }
  Model::Impl& model = Internals::ImplOf(setup_->model);
  ASSIGN_OR_RETURN(
      const ExtractRequest request,
      model.Resolve(std::move(feeds), fetches, setup.signature->name));
  ASSIGN_OR_RETURN(Callable callable, model.Prepare(request, count));
  const std::vector<int>& growing_axes =
      Internals::ImplOf(callable).growing_axes();

  Call call = {std::move(callable), {}, std::vector<Tensor>(outputs.size())};
  for (NamedTensor& input : others)
    call.inputs.push_back(std::move(input.tensor));
  state.resize(count);
  spares_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    Value& value = state[i];
    const int axis = std::max(growing_axes[i], 0);
    if (fed[i] != nullptr) {
      if (axis > 0) {
        // Once it is laid out anew, an error would show other dimensions.
        const TensorSpec& spec = *setup.pairs[i].input;
        RETURN_IF_ERROR(CheckFeed(
            spec.name, TensorInfo::Of(spec.dtype, *spec.shape), *fed[i]));
      }
      value = {*fed[i]};
    } else if (first) {
      ASSIGN_OR_RETURN(value.tensor,
                       setup.Initial(setup.pairs[i], growing_axes[i], inputs));
    }
    ASSIGN_OR_RETURN(value.tensor,
                     Relaid(value.tensor, value.first_axis, axis));
    value.first_axis = axis;
    call.inputs.push_back(value.tensor);
    call.outputs.push_back(std::move(spares_[i]));
  }
  RETURN_IF_ERROR(setup_->runner(call, options));

  for (size_t i = 0; i < count; ++i) {
    Tensor& next = call.outputs[outputs.size() + i];
    // After its first step, a merged decoder gives empty encoder caches.
    if (!setup.is_merged || next.size() > 0) {
      state[i].tensor = std::move(next);
    } else if (fed[i] != nullptr) {
      state[i].tensor = state[i].tensor.Clone();
    }
  }
  std::vector<NamedTensor> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    results.push_back({outputs[i], std::move(call.outputs[i])});
  }
  return results;
}

void Stream::Impl::Reset() {
  State old;
  const std::lock_guard lock(mutex_);
  state_.swap(old);
  ++resets_;
}

Stream Stream::Impl::Fork() {
  auto fork = std::make_shared<Impl>(setup_);
  const std::lock_guard lock(mutex_);
  fork->state_ = state_;
  return Internals::HandleOf<Stream>(std::move(fork));
}

Stream::Stream(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

absl::StatusOr<std::vector<NamedTensor>> Stream::Run(
    absl::Span<const NamedTensor> inputs, absl::Span<const std::string> outputs,
    const RunOptions& options) const {
  return Contained([&] { return impl_->Run(inputs, outputs, options); });
}

void Stream::Reset() const { impl_->Reset(); }

absl::StatusOr<Stream> Stream::Fork() const {
  return WithoutExceptions(
      [&]() -> absl::StatusOr<Stream> { return impl_->Fork(); });
}

absl::StatusOr<Stream> Model::NewStream(const StreamOptions& options) const {
  return WithoutExceptions([&] {
    return Stream::Impl::Create(
        *this, options, [](Call& call, const RunOptions& run) {
          return call.callable.Run(call.inputs, absl::MakeSpan(call.outputs),
                                   run);
        });
  });
}

}  // namespace sluice
