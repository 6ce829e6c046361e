#include "runtime/boundary.h"

#include <pthread.h>

#include <cstddef>
#include <cstdint>

#include "graph/base/fork.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace sluice {
namespace {

// Nesting at the limit takes a few hundred KiB, and more under a sanitizer.
constexpr size_t kLeastStackBytes = size_t{3} << 19;
constexpr size_t kOwnStackBytes = size_t{8} << 20;

struct Stack {
  uintptr_t lowest = 0;
  size_t bytes = 0;
};

Stack StackOfThisThread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), bytes};
}

// 0 on a fiber, whose stack is not the thread's.
size_t StackLeft() {
  thread_local const Stack stack = StackOfThisThread();
  const size_t left =
      reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  return left <= stack.bytes ? left : 0;
}

void* RunShielded(void* work) {
  const ForkShield shield(ForkShield::kLong);
  (*static_cast<absl::FunctionRef<void()>*>(work))();
  return nullptr;
}

}  // namespace

DefaultFloatModes::DefaultFloatModes() {
#ifdef __x86_64__
  // Saving the environment takes about as long as the rest of a small call.
  if ((_mm_getcsr() & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK) return;
#endif
  std::fegetenv(&callers_.emplace());
  std::fesetenv(FE_DFL_ENV);
}

absl::Status OutOfMemory() noexcept {
  try {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::bad_alloc&) {
    return {absl::StatusCode::kResourceExhausted, ""};
  }
}

absl::Status RunAsCompiler(absl::FunctionRef<void()> work) {
  if (StackLeft() >= kLeastStackBytes) {
    RunShielded(&work);
    return absl::OkStatus();
  }
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kOwnStackBytes);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, RunShielded, &work);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    return absl::ResourceExhaustedError(
        "this thread has too little stack to compile on, and no other starts");
  }
  pthread_join(thread, nullptr);
  return absl::OkStatus();
}

}  // namespace sluice
