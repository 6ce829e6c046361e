#ifndef RUNTIME_INTERNALS_H_
#define RUNTIME_INTERNALS_H_

#include <atomic>
#include <memory>
#include <utility>

#include "sluice/sluice.h"

namespace sluice {

// The public classes' one friend: the way between a handle and its Impl.
class Internals {
 public:
  template <typename Handle>
  static auto& ImplOf(const Handle& handle) {
    return *handle.impl_;
  }
  template <typename Handle>
  static Handle HandleOf(std::shared_ptr<typename Handle::Impl> impl) {
    return Handle(std::move(impl));
  }
  static const std::atomic<bool>& FlagOf(const Cancellation& cancellation) {
    return cancellation.cancelled_;
  }
};

}  // namespace sluice

#endif  // RUNTIME_INTERNALS_H_
