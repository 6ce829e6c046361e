// How a kernel stops in the middle of its work.

#ifndef KERNELS_PACER_H_
#define KERNELS_PACER_H_

#include <cstdint>

#include "kernels/kernel.h"

namespace sluice {

// Thrown through a kernel once its run has failed, so that neither the rest of
// the kernel nor anything after it reads what was left unfinished.
struct Interrupted {};

// Lets a run stop inside a serial loop, a sort included. For one thread.
class Pacer {
 public:
  explicit Pacer(const KernelContext& context) : host_(context.host()) {}

  // Accounts for about `ns` of work, and may throw Interrupted.
  void Spend(int64_t ns) {
    left_ns_ -= ns;
    if (left_ns_ < 0) [[unlikely]] {
      left_ns_ = kIntervalNs;
      if (!host_.Poll().ok()) throw Interrupted();
    }
  }

  // `less`, as a comparison that takes about `ns`.
  template <typename Less>
  auto Paced(Less less, int64_t ns) {
    return [this, less, ns](const auto& a, const auto& b) {
      Spend(ns);
      return less(a, b);
    };
  }

 private:
  static constexpr int64_t kIntervalNs = 100'000;

  KernelHost& host_;
  int64_t left_ns_ = kIntervalNs;
};

}  // namespace sluice

#endif  // KERNELS_PACER_H_
