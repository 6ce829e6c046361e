#ifndef RUNTIME_CLI_STOP_SIGNALS_H_
#define RUNTIME_CLI_STOP_SIGNALS_H_

#include <atomic>
#include <thread>

#include "absl/synchronization/notification.h"
#include "absl/time/time.h"

namespace sluice::cli {

// Takes SIGTERM and SIGINT. The first asks the process to stop, and ends it if
// it is still there after `grace`. A second ends it at once.
class StopSignals {
 public:
  // Threads inherit the signal mask, so this must come before the first of
  // them.
  explicit StopSignals(absl::Duration grace);
  ~StopSignals();

  // Returns after the first signal.
  void Await() { first_.WaitForNotification(); }

 private:
  void Watch(absl::Duration grace);

  absl::Notification first_;
  std::atomic<bool> is_dismissed_ = false;
  std::thread watcher_;
};

}  // namespace sluice::cli

#endif  // RUNTIME_CLI_STOP_SIGNALS_H_
