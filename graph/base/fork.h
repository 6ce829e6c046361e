// Keeps the library usable in the child of a fork, where every other thread is
// gone and whatever it held stays held.
//
// So all that threads share is changed under a ForkShield, and fork waits until
// no thread has one. Take the shield before any lock, and call none of the
// application's code under it.

#ifndef GRAPH_BASE_FORK_H_
#define GRAPH_BASE_FORK_H_

#include <cstdint>
#include <mutex>

namespace sluice {

// Shields nest, but a long one never begins under a brief one.
class ForkShield {
 public:
  // Fork waits for the long ones first, so that runs go on meanwhile.
  enum Length : uint8_t { kLong, kBrief };

  explicit ForkShield(Length length = kBrief) : length_(length) {
    Raise(length);
  }
  ForkShield(const ForkShield&) = delete;
  ForkShield& operator=(const ForkShield&) = delete;
  ~ForkShield() { Lower(length_); }

  static void Raise(Length length);
  static void Lower(Length length);

 private:
  const Length length_;
};

// A mutex that is free in the child, with what it guards in order.
class ForkSafeMutex {
 public:
  void lock() {
    ForkShield::Raise(ForkShield::kBrief);
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkShield::Lower(ForkShield::kBrief);
  }

 private:
  std::mutex mutex_;
};

// How many forks lie between the process that loaded the library and this one.
int ProcessGeneration();

}  // namespace sluice

#endif  // GRAPH_BASE_FORK_H_
