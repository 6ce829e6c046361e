// See tensor.h.

#ifndef SLUICE_OVER_C_INTERNALS_H_
#define SLUICE_OVER_C_INTERNALS_H_

#include <memory>
#include <utility>

namespace sluice {

// The public classes' one friend: the way between them and their C handles.
class Internals {
 public:
  template <typename Class>
  static auto* HandleOf(const Class& object) {
    return object.impl_->handle.get();
  }

  // Takes the handle, even if memory runs out.
  template <typename Class, typename Handle>
  static Class Adopt(Handle* handle) {
    using Impl = typename Class::Impl;
    std::unique_ptr<Handle, void (*)(Handle*)> owned(handle, Impl::kFree);
    return Class(std::make_shared<Impl>(std::move(owned)));
  }

  template <typename Cancellation>
  static const void* FlagOf(const Cancellation* cancellation) {
    return cancellation ? &cancellation->cancelled_ : nullptr;
  }
};

}  // namespace sluice

#endif  // SLUICE_OVER_C_INTERNALS_H_
