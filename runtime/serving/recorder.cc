#include "runtime/serving/recorder.h"

#include <algorithm>
#include <vector>

namespace sluice::serving {
namespace {

Histogram WithBounds(const std::vector<double>& bounds) {
  return {bounds, std::vector<int64_t>(bounds.size() + 1)};
}

void Observe(Histogram& histogram, double value) {
  ++histogram.counts[std::ranges::lower_bound(histogram.bounds, value) -
                     histogram.bounds.begin()];
  histogram.sum += value;
}

}  // namespace

Recorder::Recorder() {
  metrics_.latency_seconds = metrics_.queue_seconds =
      WithBounds({25e-6, 50e-6, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01,
                  0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10});
  metrics_.requests_per_run = WithBounds({1, 2, 4, 8, 16, 32, 64, 128, 256});
}

void Recorder::Rejected() {
  const std::lock_guard lock(mutex_);
  ++metrics_.rejected;
}

void Recorder::Dequeued(absl::Duration wait) {
  const std::lock_guard lock(mutex_);
  Observe(metrics_.queue_seconds, absl::ToDoubleSeconds(wait));
}

void Recorder::Ran(size_t requests) {
  const std::lock_guard lock(mutex_);
  Observe(metrics_.requests_per_run, requests);
}

void Recorder::Answered(const absl::Status& status, absl::Duration latency) {
  const std::lock_guard lock(mutex_);
  if (status.ok()) {
    ++metrics_.succeeded;
    Observe(metrics_.latency_seconds, absl::ToDoubleSeconds(latency));
  } else if (absl::IsDeadlineExceeded(status)) {
    ++metrics_.expired;
  } else if (absl::IsCancelled(status)) {
    ++metrics_.cancelled;
  } else {
    ++metrics_.failed;
  }
}

Metrics Recorder::Read() const {
  const std::lock_guard lock(mutex_);
  return metrics_;
}

}  // namespace sluice::serving
