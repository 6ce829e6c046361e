#ifndef RUNTIME_STREAM_H_
#define RUNTIME_STREAM_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/base/fork.h"
#include "runtime/stream_step.h"
#include "sluice/sluice.h"

namespace sluice {

class Stream::Impl {
 public:
  // Runs a step, here or through a service.
  using Runner = std::function<absl::Status(Call&, const RunOptions&)>;

  static absl::StatusOr<Stream> Create(Model model,
                                       const StreamOptions& options,
                                       Runner runner);

  absl::StatusOr<std::vector<NamedTensor>> Run(
      absl::Span<const NamedTensor> inputs,
      absl::Span<const std::string> outputs, const RunOptions& options);
  void Reset();
  Stream Fork();

  // What all forks of a stream share.
  struct Setup {
    Model model;
    StatePairs pairs;
    Runner runner;
  };
  explicit Impl(std::shared_ptr<const Setup> setup)
      : setup_(std::move(setup)) {}

 private:
  const std::shared_ptr<const Setup> setup_;
  std::atomic<bool> stepping_ = false;
  // The state before the last, whose memory the next step writes to.
  std::vector<Tensor> spares_;
  ForkSafeMutex mutex_;
  StreamState state_;
  uint64_t resets_ = 0;
};

}  // namespace sluice

#endif  // RUNTIME_STREAM_H_
