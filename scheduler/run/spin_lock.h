#ifndef SCHEDULER_RUN_SPIN_LOCK_H_
#define SCHEDULER_RUN_SPIN_LOCK_H_

#include <atomic>
#include <thread>

namespace sluice {

// Waits for another thread of the same run, which is about to finish something.
template <typename Condition>
void SpinUntil(Condition done) {
  constexpr int kBusyTries = 1000;
  for (int tries = 0; tries < kBusyTries; ++tries) {
    if (done()) return;
  }
  while (!done()) std::this_thread::yield();
}

// For a few instructions that a run's threads reach at the same moment. The
// loser of a std::mutex sleeps, and takes longer to wake than most kernels run.
class SpinLock {
 public:
  void lock() {
    SpinUntil([this] {
      return !held_.load(std::memory_order_relaxed) &&
             !held_.exchange(true, std::memory_order_acquire);
    });
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_SPIN_LOCK_H_
