#ifndef RUNTIME_SERVING_RECORDER_H_
#define RUNTIME_SERVING_RECORDER_H_

#include <cstddef>
#include <mutex>

#include "sluice/serving.h"

namespace sluice::serving {

// Keeps a service's Metrics, for any number of threads.
class Recorder {
 public:
  Recorder();

  void Rejected();
  void Dequeued(absl::Duration wait);
  void Ran(size_t requests);
  void Answered(const absl::Status& status, absl::Duration latency);

  Metrics Read() const;

 private:
  mutable std::mutex mutex_;
  Metrics metrics_;
};

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_RECORDER_H_
