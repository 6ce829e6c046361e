// Has a run that does not end explain itself.

#ifndef TESTS_STRESS_STUCK_H_
#define TESTS_STRESS_STUCK_H_

#include "scheduler/run/executor.h"

namespace sluice::stress {

// From now on SIGALRM prints every thread's stack and the state of each watched
// executor, before it ends the process.
void ExplainOnAlarm();

class Watched {
 public:
  explicit Watched(const Executor& executor);
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched();

 private:
  int slot_ = 0;
};

}  // namespace sluice::stress

#endif  // TESTS_STRESS_STUCK_H_
