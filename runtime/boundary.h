// What keeps the library's calls apart from the process that makes them: its
// exceptions, its floating-point modes, its threads' stacks and its forks.

#ifndef RUNTIME_BOUNDARY_H_
#define RUNTIME_BOUNDARY_H_

#include <cfenv>
#include <exception>
#include <new>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "graph/base/status.h"

namespace sluice {

// Rounds to nearest, keeps denormals and masks traps, until it restores the
// caller's modes. Workers take their modes from the thread that made the
// Engine, so all threads of a run compute alike.
class DefaultFloatModes {
 public:
  DefaultFloatModes();
  DefaultFloatModes(const DefaultFloatModes&) = delete;
  DefaultFloatModes& operator=(const DefaultFloatModes&) = delete;
  ~DefaultFloatModes() {
    if (callers_) std::fesetenv(&*callers_);
  }

 private:
  std::optional<std::fenv_t> callers_;
};

// ResourceExhausted, with a message if there is memory for one.
absl::Status OutOfMemory() noexcept;

template <typename Call>
auto WithoutExceptions(Call call) -> decltype(call()) {
  try {
    return call();
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

// Every call that computes goes through this.
template <typename Call>
auto Contained(Call call) -> decltype(call()) {
  const DefaultFloatModes modes;
  return WithoutExceptions(call);
}

// Runs `work`, which throws nothing, under a long ForkShield and with stack
// enough for the deepest nesting: on a thread of its own if this one has less.
absl::Status RunAsCompiler(absl::FunctionRef<void()> work);

// Every import, extraction, optimisation and plan goes through this. They
// recurse into nested graphs, and fill what a model's Callables share.
template <typename Call>
auto Compiling(Call call) -> decltype(call()) {
  std::optional<decltype(call())> result;
  RETURN_IF_ERROR(RunAsCompiler([&] { result.emplace(Contained(call)); }));
  return *std::move(result);
}

}  // namespace sluice

#endif  // RUNTIME_BOUNDARY_H_
