// Not for applications: both sides of the C interface convert a run's tensors
// in this.

#ifndef SLUICE_OVER_C_SCRATCH_H_
#define SLUICE_OVER_C_SCRATCH_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

namespace sluice::over_c {

// Lends arrays of Ts without allocating, once warm: short ones on the stack,
// and a long one from the call before. A plain T is left unset. Thread-safe.
template <typename T>
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { delete spare_.load(); }

  template <typename Use>
  auto With(size_t count, Use use) const {
    if (count > kOnStack) return WithLong(count, use);
    OnStack array(count);
    return use(array.items);
  }

 private:
  static constexpr size_t kOnStack = 16;

  struct OnStack {
    explicit OnStack(size_t count) : count(count) {
      std::uninitialized_default_construct_n(items, count);
    }
    ~OnStack() { std::destroy_n(items, count); }

    const size_t count;
    union {
      T items[kOnStack];
    };
  };

  template <typename Use>
  auto WithLong(size_t count, Use use) const {
    std::unique_ptr<std::vector<T>> array(spare_.exchange(nullptr));
    if (array == nullptr) array = std::make_unique<std::vector<T>>();
    array->resize(count);
    auto result = use(array->data());
    array->clear();
    delete spare_.exchange(array.release());
    return result;
  }

  mutable std::atomic<std::vector<T>*> spare_ = nullptr;
};

}  // namespace sluice::over_c

#endif  // SLUICE_OVER_C_SCRATCH_H_
