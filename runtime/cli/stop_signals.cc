#include "runtime/cli/stop_signals.h"

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>

namespace sluice::cli {
namespace {

sigset_t Signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

StopSignals::StopSignals(absl::Duration grace) {
  const sigset_t signals = Signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  watcher_ = std::thread(&StopSignals::Watch, this, grace);
}

StopSignals::~StopSignals() {
  is_dismissed_ = true;
  pthread_kill(watcher_.native_handle(), SIGINT);
  watcher_.join();
}

void StopSignals::Watch(absl::Duration grace) {
  const sigset_t signals = Signals();
  int number = 0;
  sigwait(&signals, &number);
  if (is_dismissed_) return;
  first_.Notify();
  const timespec timeout = absl::ToTimespec(grace);
  do {
    number = sigtimedwait(&signals, nullptr, &timeout);
  } while (number < 0 && errno == EINTR);
  if (!is_dismissed_) std::_Exit(number < 0 ? EXIT_SUCCESS : 128 + number);
}

}  // namespace sluice::cli
