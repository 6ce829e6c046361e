#ifndef SCHEDULER_RUN_MEMORY_BUDGET_H_
#define SCHEDULER_RUN_MEMORY_BUDGET_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "sluice/tensor.h"

namespace sluice {

// A bound on the memory that many holders have between them. It only counts:
// each holder allocates for itself, once it has a MemoryLease. Thread-safe.
class MemoryBudget {
 public:
  // `holders` names them in errors, as in "streams".
  MemoryBudget(const char* holders, size_t limit)
      : holders_(holders), limit_(limit) {}

  // Lowering it takes nothing back.
  void set_limit(size_t bytes) { limit_.store(bytes, kRelaxed); }
  size_t limit() const { return limit_.load(kRelaxed); }
  size_t used() const { return used_.load(kRelaxed); }
  int64_t refusals() const { return refusals_.load(kRelaxed); }

  // Whether memory should not be kept just in case.
  bool is_tight() const { return used() > limit() / 2; }

 private:
  friend class MemoryLease;

  // The counts publish nothing.
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  absl::Status Take(size_t bytes);
  void Give(size_t bytes) { used_.fetch_sub(bytes, kRelaxed); }

  const char* const holders_;
  std::atomic<size_t> limit_;
  std::atomic<size_t> used_ = 0;
  std::atomic<int64_t> refusals_ = 0;
};

// One holder's part of a budget. Without a budget it is never refused.
class MemoryLease {
 public:
  explicit MemoryLease(MemoryBudget* budget = nullptr) : budget_(budget) {}
  MemoryLease(MemoryLease&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryLease& operator=(MemoryLease other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryLease() { ShrinkTo(0); }

  // These answer ResourceExhausted, and change nothing, if there is no room.
  absl::Status Add(size_t bytes) {
    if (budget_ != nullptr) {
      if (absl::Status room = budget_->Take(bytes); !room.ok()) return room;
    }
    bytes_ += bytes;
    return absl::OkStatus();
  }
  absl::Status GrowTo(size_t bytes) {
    return bytes > bytes_ ? Add(bytes - bytes_) : absl::OkStatus();
  }

  void ShrinkTo(size_t bytes) {
    if (bytes >= bytes_) return;
    if (budget_ != nullptr) budget_->Give(bytes_ - bytes);
    bytes_ = bytes;
  }

  size_t bytes() const { return bytes_; }
  MemoryBudget* budget() const { return budget_; }

 private:
  MemoryBudget* budget_;
  size_t bytes_ = 0;
};

// The bytes of its elements, and of their text if they are strings.
size_t HeldBytes(const Tensor& tensor);

}  // namespace sluice

#endif  // SCHEDULER_RUN_MEMORY_BUDGET_H_
