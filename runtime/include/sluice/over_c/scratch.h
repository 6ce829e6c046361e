// Not for applications: both sides of the C interface convert a run's tensors
// in this.

#ifndef SLUICE_OVER_C_SCRATCH_H_
#define SLUICE_OVER_C_SCRATCH_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace sluice::over_c {

// Lends arrays of default Ts without allocating, once warm: short ones on the
// stack, and a long one from the call before. Thread-safe.
template <typename T>
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { delete spare_.load(); }

  template <typename Use>
  auto With(size_t count, Use use) const {
    if (count <= kOnStack)
      return use(absl::InlinedVector<T, kOnStack>(count).data());
    std::unique_ptr<std::vector<T>> array(spare_.exchange(nullptr));
    if (array == nullptr) array = std::make_unique<std::vector<T>>();
    array->resize(count);
    auto result = use(array->data());
    array->clear();
    delete spare_.exchange(array.release());
    return result;
  }

 private:
  static constexpr size_t kOnStack = 16;

  mutable std::atomic<std::vector<T>*> spare_ = nullptr;
};

}  // namespace sluice::over_c

#endif  // SLUICE_OVER_C_SCRATCH_H_
