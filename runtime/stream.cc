#include "runtime/stream.h"

#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "kernels/growing.h"
#include "runtime/boundary.h"
#include "runtime/internals.h"

namespace sluice {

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
  StreamState before = state_;
  const uint64_t resets = resets_;
  lock.unlock();
  ASSIGN_OR_RETURN(
      StreamStep step,
      StreamStep::Prepare(setup_->model, setup_->pairs, std::move(before),
                          inputs, outputs, std::exchange(spares_, {})));
  RETURN_IF_ERROR(setup_->runner(step.call(), options));
  auto [results, state] = std::move(step).Finish();
  lock.lock();
  if (resets == resets_) state_.swap(state);
  lock.unlock();
  for (StateValue& old : state) {
    spares_.push_back(OutlivesRun(old.tensor) ? Tensor()
                                              : std::move(old.tensor));
  }
  return std::move(results);
}

void Stream::Impl::Reset() {
  StreamState old;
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
