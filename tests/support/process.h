#ifndef TESTS_SUPPORT_PROCESS_H_
#define TESTS_SUPPORT_PROCESS_H_

#include <sys/wait.h>
#include <unistd.h>

#include "absl/functional/function_ref.h"

namespace sluice {

// ThreadSanitizer ends a child that starts threads if its parent had any.
#ifdef __clang__
inline constexpr bool kChildMayStartThreads = !__has_feature(thread_sanitizer);
#else
inline constexpr bool kChildMayStartThreads = true;
#endif

// Whether `claim` returns true in the child of a fork, rather than hang or die.
inline bool HoldsInAChild(absl::FunctionRef<bool()> claim) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(claim() ? 0 : 1);
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace sluice

#endif  // TESTS_SUPPORT_PROCESS_H_
