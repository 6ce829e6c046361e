#ifndef SCHEDULER_RUN_CLOCK_H_
#define SCHEDULER_RUN_CLOCK_H_

#include <chrono>

#include "absl/time/time.h"

namespace sluice {

// absl::Now can take a lock, which a fork would leave held in the child.
inline absl::Time WallTime() {
  return absl::FromChrono(std::chrono::system_clock::now());
}

}  // namespace sluice

#endif  // SCHEDULER_RUN_CLOCK_H_
