#ifndef KERNELS_SIGNAL_ON_FIRST_USE_H_
#define KERNELS_SIGNAL_ON_FIRST_USE_H_

#include <atomic>
#include <memory>

namespace sluice::fourier {

// Tables that a kernel makes in its first run, since that can be interrupted
// and preparing cannot. Copies share them. Runs that race each make their own
// and keep the first, so that none waits past its deadline for another.
template <typename T>
class OnFirstUse {
 public:
  template <typename... Arguments>
  const T& Get(Arguments&... arguments) const {
    const T* made = slot_->made.load(std::memory_order_acquire);
    if (made != nullptr) return *made;
    auto own = std::make_unique<const T>(arguments...);
    return slot_->made.compare_exchange_strong(made, own.get()) ? *own.release()
                                                                : *made;
  }

 private:
  struct Slot {
    ~Slot() { delete made.load(); }

    std::atomic<const T*> made = nullptr;
  };

  std::shared_ptr<Slot> slot_ = std::make_shared<Slot>();
};

}  // namespace sluice::fourier

#endif  // KERNELS_SIGNAL_ON_FIRST_USE_H_
