#include "scheduler/run/executor.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "kernels/growing.h"
#include "kernels/pacer.h"
#include "scheduler/run/clock.h"

namespace sluice {
namespace {

absl::Status OutOfMemory() {
  return {absl::StatusCode::kResourceExhausted, "out of memory"};
}

bool IsReusable(const Tensor& old, const Tensor& value,
                absl::Span<const Tensor> feeds) {
  const bool offered = old.dtype() == DType::kUnknown && old.data() != nullptr;
  const bool fits =
      offered ? IsPlain(value.dtype()) &&
                    static_cast<int64_t>(value.bytes()) <= old.size()
              : old.dtype() == value.dtype() && old.size() == value.size() &&
                    TensorAccess::IsUnshared(old);
  const auto overlaps = [&](const Tensor& feed) {
    const std::less<const char*> before;
    return before(old.data<char>(), feed.data<char>() + feed.bytes()) &&
           before(feed.data<char>(), old.data<char>() + value.bytes());
  };
  return fits && std::ranges::none_of(feeds, overlaps);
}

}  // namespace

absl::Status RunControl::Interruption() const {
  if (cancelled && cancelled->load(std::memory_order_relaxed)) {
    return absl::CancelledError("the run was cancelled");
  }
  if (deadline != absl::InfiniteFuture() && WallTime() >= deadline) {
    return absl::DeadlineExceededError("the run passed its deadline");
  }
  return absl::OkStatus();
}

Executor::Executor(std::shared_ptr<const Plan> plan, Workers& workers,
                   MemoryBudget* budget)
    : plan_(std::move(plan)),
      workers_(workers),
      budget_(budget),
      binding_(*plan_),
      pool_(budget),
      frames_(*plan_, binding_, pool_),
      fetched_(plan_->fetch_slots.size()),
      new_results_(fetched_.size()) {}

// Flattened, because the calls on the way are a tenth of a small run.
[[gnu::flatten]] absl::Status Executor::Run(absl::Span<const Tensor> feeds,
                                            absl::Span<Tensor> results,
                                            const RunControl& control) {
  Begin(feeds, control);
  const auto run = [this](TaskGroup* group) {
    group_ = group;
    Drain({root_.get(), 0});
  };
  try {
    binding_.can_use_threads() ? workers_.Run(run) : run(nullptr);
  } catch (const std::exception& error) {
    FailOn(error);
  }
  return End(feeds, results);
}

void Executor::Begin(absl::Span<const Tensor> feeds,
                     const RunControl& control) {
  control_ = control;
  interruptible_ =
      control.cancelled || control.deadline != absl::InfiniteFuture();
  failed_.store(false, std::memory_order_relaxed);
  try {
    if (const absl::Status status = Start(feeds); !status.ok()) Check(status);
  } catch (const std::exception& error) {
    FailOn(error);
  }
}

absl::Status Executor::Start(absl::Span<const Tensor> feeds) {
  pool_.set_limit(control_.memory_limit);
  pool_.ResetPeak();
  if (interruptible_) RETURN_IF_ERROR(control_.Interruption());
  if (control_.memory_limit > 0 || budget_ != nullptr) {
    RETURN_IF_ERROR(pool_.Reserve(binding_.arena_bytes(kRootFrame)));
    reserved_bytes_ = binding_.arena_bytes(kRootFrame);
  }
  if (!root_) root_ = std::make_unique<Iteration>(plan_->root());
  root_->Begin(binding_);
  std::ranges::fill(fetched_, false);
  return BindFeeds(feeds);
}

absl::Status Executor::End(absl::Span<const Tensor> feeds,
                           absl::Span<Tensor> results) {
  const absl::Cleanup end = [&] {
    member_.loops = nullptr;
    frames_.EndAll();
    if (root_) root_->End();
    for (size_t i = 0; root_ && i < feeds.size(); ++i)
      Empty(root_->slots[plan_->feed_slots[i]]);
    const size_t reserved = std::exchange(reserved_bytes_, 0);
    if (reserved > 0) pool_.Unreserve(reserved);
    if (!root_) return;
    needed_bytes_ = std::max(
        needed_bytes_,
        pool_.peak_bytes() + binding_.arena_bytes(kRootFrame) - reserved);
    held_bytes_ = std::max(held_bytes_, needed_bytes_);
  };
  if (failed()) {
    return status_.ok() ? OutOfMemory()
                        : std::exchange(status_, absl::OkStatus());
  }
  try {
    return CopyResults(feeds, results);
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  }
}

void Executor::ReleaseUnneeded() {
  if (2 * std::exchange(needed_bytes_, 0) < held_bytes_) ReleaseAll();
}

void Executor::ReleaseAll() {
  root_ = nullptr;
  frames_.DropSpares();
  pool_.FreeIdle();
  held_bytes_ = needed_bytes_ = 0;
}

absl::Status Executor::BindFeeds(absl::Span<const Tensor> feeds) {
  for (size_t i = 0; i < feeds.size(); ++i) {
    const Tensor& feed = feeds[i];
    Tensor& slot = root_->slots[plan_->feed_slots[i]];
    const size_t alignment = std::min(DTypeSize(feed.dtype()), alignof(double));
    if ((reinterpret_cast<uintptr_t>(feed.data()) & (alignment - 1)) != 0) {
      RETURN_IF_ERROR(Allocate(feed.dtype(), feed.shape(), slot));
      CopyElements(feed.dtype(), feed.data(), slot.mutable_data(), feed.size());
      continue;
    }
    if (!HaveSameType(slot, feed)) {
      TensorAccess::SetType(slot, feed.dtype(), feed.shape());
    }
    if (i + control_.num_states >= feeds.size() && OutlivesRun(feed)) {
      slot = feed;
      continue;
    }
    // With no owner, whatever keeps it past the run must copy it.
    TensorAccess::Bind(
        slot, feed.size() > 0 ? feed.data() : root_->arena.data(), nullptr);
  }
  return absl::OkStatus();
}

absl::Status Executor::CopyResults(absl::Span<const Tensor> feeds,
                                   absl::Span<Tensor> results) {
  MemoryLease copies(budget_);  // From here on they are the caller's to count.
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& value = root_->slots[plan_->fetch_slots[i]];
    const std::string& name = plan_->graph().fetches[i].name;
    if (!fetched_[i]) {
      return Invalid("output '", name,
                     "' has no value: it is in a branch that was not taken");
    }
    if (value.dtype() == DType::kObject) {
      return Invalid("output '", name, "' is a list or a handle, not a tensor");
    }
    if (i + control_.num_states >= results.size() && OutlivesRun(value)) {
      new_results_[i] = value;
    } else if (IsReusable(results[i], value, feeds)) {
      if (!HaveSameType(results[i], value)) {
        TensorAccess::SetType(results[i], value.dtype(), value.shape());
      }
      CopyElements(value.dtype(), value.data(), results[i].mutable_data(),
                   value.size());
      if (new_results_[i].data()) new_results_[i] = {};
    } else {
      if (budget_ != nullptr) RETURN_IF_ERROR(copies.Add(HeldBytes(value)));
      new_results_[i] = value.Clone();
    }
  }
  // Only now may an old result go, for it may be a feed that a later one
  // copies.
  for (size_t i = 0; i < results.size(); ++i) {
    if (new_results_[i].data()) results[i] = std::exchange(new_results_[i], {});
  }
  return absl::OkStatus();
}

void Executor::Drain(ReadyStrand first) noexcept {
  ReadyStrands ready;
  Drain(first, ready);
  if (group_ != nullptr) loops_.Dismiss();
}

void Executor::Drain(ReadyStrand& strand, ReadyStrands& ready) noexcept {
  try {
    while (!failed() && RunStrand(strand, ready)) {
      if (strand.iteration->frame &&
          !Check(frames_.FinishStrand(*strand.iteration, ready))) {
        return;
      }
      // Light strands go first, since they may make more heavy ones ready.
      const bool heavy = ready.light.empty();
      auto& next = heavy ? ready.heavy : ready.light;
      if (next.empty()) return;
      strand = next.back();
      next.pop_back();
      if (heavy) HandOff(ready);
    }
  } catch (const Interrupted&) {
    return;  // Whoever stopped the run has recorded why.
  } catch (const std::exception& error) {
    FailOn(error);
  }
}

void Executor::HandOff(ReadyStrands& ready) {
  constexpr TaskGroup::Function kDrain = [](void* self, void* iteration,
                                            uint32_t strand) {
    static_cast<Executor*>(self)->Drain(
        {static_cast<Iteration*>(iteration), strand});
  };
  if (group_ == nullptr || in_gang()) return;
  for (auto* strands : {&ready.light, &ready.heavy}) {
    while (!strands->empty() &&
           group_->Spawn(kDrain, this, strands->back().iteration,
                         strands->back().strand)) {
      strands->pop_back();
      loops_.Dismiss();
    }
  }
}

absl::Status Executor::Allocate(DType dtype, const Shape& shape,
                                Tensor& tensor) {
  if (control_.observer) RETURN_IF_ERROR(control_.observer->OnAllocate());
  return pool_.Allocate(dtype, shape, tensor);
}

void Executor::ParallelFor(int64_t count, double item_ns, Range body) {
  if (count <= 0) return;
  if (static_cast<double>(count) * item_ns < kSplitWorkNs ||
      (!group_ && !interruptible_)) {
    return body(0, count);
  }
  (in_gang() ? *member_.loops : loops_)
      .Run(group_, threads(), count, item_ns, [&](int64_t begin, int64_t end) {
        try {
          if (MayContinue()) body(begin, end);
        } catch (const Interrupted&) {
          return;  // It is thrown again below, on the kernel's thread.
        } catch (const std::bad_alloc&) {
          failed_.store(true, std::memory_order_relaxed);
        }
      });
  // A range is left unfinished only by a thread that has seen the failure, and
  // this one has waited for them all.
  if (failed()) throw Interrupted();
}

bool Executor::LookAtClock() {
  if (in_gang() && WallTime() >= member_.turn_end) {
    member_.out_of_time.store(true, std::memory_order_relaxed);
  }
  return Check(control_.Interruption());
}

absl::Status Executor::Poll() {
  return MayContinue() ? absl::OkStatus()
                       : absl::AbortedError("the run has stopped");
}

void Executor::FailOn(const std::exception& error) {
  // Even a Status takes memory, so that one is made after the run.
  if (dynamic_cast<const std::bad_alloc*>(&error)) {
    failed_.store(true, std::memory_order_relaxed);
  } else {
    Check(absl::InternalError(error.what()));
  }
}

bool Executor::Check(const absl::Status& status) {
  if (status.ok()) return true;
  const std::lock_guard lock(status_mutex_);
  if (!failed_.exchange(true, std::memory_order_relaxed)) status_ = status;
  return false;
}

}  // namespace sluice
