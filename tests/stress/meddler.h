#ifndef TESTS_STRESS_MEDDLER_H_
#define TESTS_STRESS_MEDDLER_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <new>
#include <vector>

#include "absl/time/clock.h"
#include "scheduler/run/executor.h"
#include "tests/stress/dice.h"

namespace sluice::stress {

inline constexpr auto kInjectedCode = absl::StatusCode::kDataLoss;

enum class Fault {
  kNone,
  kKernelError,
  kBadAlloc,
  kPoolFailure,
  kMemoryLimit,
  kCancellation,
  kDeadline,
};

inline absl::StatusCode CodeOf(Fault fault) {
  switch (fault) {
    case Fault::kKernelError:
      return kInjectedCode;
    case Fault::kCancellation:
      return absl::StatusCode::kCancelled;
    case Fault::kDeadline:
      return absl::StatusCode::kDeadlineExceeded;
    default:
      return absl::StatusCode::kResourceExhausted;
  }
}

// Counts kernels, delays some, and injects a fault. Its atomics are relaxed, so
// that they hide no race from ThreadSanitizer.
class Meddler : public Observer {
 public:
  Meddler(const Plan& plan, uint64_t seed, bool delays, Fault fault, int when)
      : runs(plan.graph().size()),
        seed_(seed),
        delays_(delays),
        fault_(fault),
        countdown_(when) {}

  absl::Status OnKernel(const Event& event,
                        absl::FunctionRef<absl::Status()> run) override {
    runs[event.node].fetch_add(1, kRelaxed);
    const int count = kernels.fetch_add(1, kRelaxed);
    // Long runs are delayed ever more rarely.
    if (delays_ && Dice(seed_ + count).Below(8 + count) < 2)
      absl::SleepFor(absl::Microseconds(20));
    if (Strikes(Fault::kKernelError)) return {kInjectedCode, "injected"};
    if (Strikes(Fault::kBadAlloc)) throw std::bad_alloc();
    if (Strikes(Fault::kCancellation)) cancelled.store(true, kRelaxed);
    return run();
  }

  absl::Status OnAllocate() override {
    return Strikes(Fault::kPoolFailure)
               ? absl::ResourceExhaustedError("injected")
               : absl::OkStatus();
  }

  // For a run of `executor`, which is bound.
  RunControl Control(const Executor& executor, Dice& dice) {
    RunControl control{.observer = this};
    if (fault_ == Fault::kCancellation) control.cancelled = &cancelled;
    if (fault_ == Fault::kDeadline)
      control.deadline = absl::Now() + absl::Nanoseconds(200 * countdown_);
    if (fault_ == Fault::kMemoryLimit) {
      const size_t arena = executor.binding().arena_bytes(kRootFrame);
      const size_t held = std::max(arena, executor.held_bytes());
      control.memory_limit = 1 + arena + dice.Next() % (held + 1 - arena);
    }
    return control;
  }

  bool struck() const { return countdown_.load(kRelaxed) < 0; }

  std::vector<std::atomic<int>> runs;
  std::atomic<int> kernels = 0;
  std::atomic<bool> cancelled = false;

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  bool Strikes(Fault fault) {
    return fault == fault_ && countdown_.fetch_sub(1, kRelaxed) == 0;
  }

  const uint64_t seed_;
  const bool delays_;
  const Fault fault_;
  std::atomic<int> countdown_;
};

}  // namespace sluice::stress

#endif  // TESTS_STRESS_MEDDLER_H_
