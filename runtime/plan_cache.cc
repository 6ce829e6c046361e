#include "runtime/plan_cache.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "runtime/boundary.h"

namespace sluice {
namespace {

// Enough runs to pay for a plan many times over.
constexpr int kSightingsForPlan = 32;
constexpr size_t kMostShapesCounted = 1024;
// For the executors of all plans but the one used last.
constexpr size_t kIdleBudgetBytes = 64 << 20;

}  // namespace

struct PlanCache::Runner {
  Runner(std::shared_ptr<const Plan> plan, Workers& workers)
      : executor(std::move(plan), workers) {}

  Executor executor;
  std::shared_ptr<Entry> entry;  // null while it is among that one's idle
};

struct PlanCache::Entry {
  bool IsFor(absl::Span<const Tensor> given) const {
    return std::ranges::equal(feeds, given, Admits);
  }

  std::vector<TensorInfo> feeds;
  std::shared_ptr<const Plan> plan;
  std::vector<std::unique_ptr<Runner>> idle;
  std::atomic<bool> cleared = false;
};

PlanCache::PlanCache(Planner planner, Workers& workers)
    : planner_(std::move(planner)), workers_(workers) {}

PlanCache::~PlanCache() { SwapLast(nullptr); }

absl::Status PlanCache::Run(absl::Span<const Tensor> feeds,
                            absl::Span<Tensor> results,
                            const RunControl& control) {
  std::unique_ptr<Runner> runner = SwapLast(nullptr);
  if (runner == nullptr || !runner->entry->IsFor(feeds)) {
    Shelve(std::move(runner));
    ASSIGN_OR_RETURN(runner, Borrow(feeds));
  }
  absl::Status status = runner->executor.Run(feeds, results, control);
  // A run that found no memory may have left a great deal of it in its pool.
  if (!absl::IsResourceExhausted(status) && !runner->entry->cleared) {
    Shelve(SwapLast(std::move(runner)));
  }
  return status;
}

std::unique_ptr<PlanCache::Runner> PlanCache::SwapLast(
    std::unique_ptr<Runner> runner) {
  return std::unique_ptr<Runner>(last_.exchange(runner.release()));
}

void PlanCache::Shelve(std::unique_ptr<Runner> runner) {
  if (runner == nullptr) return;
  const std::shared_ptr<Entry> entry = std::move(runner->entry);
  const std::lock_guard lock(mutex_);
  entry->idle.push_back(std::move(runner));
}

absl::StatusOr<std::unique_ptr<PlanCache::Runner>> PlanCache::Borrow(
    absl::Span<const Tensor> feeds) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Entry> entry = Find(feeds);
  if (entry == nullptr && any_shapes_ != nullptr && !DeservesPlan(feeds))
    entry = any_shapes_;
  if (entry == nullptr) {
    lock.unlock();
    ASSIGN_OR_RETURN(entry, Compiling([&] { return FindOrPlan(feeds); }));
    lock.lock();
  }
  if (entry->idle.empty()) {
    DropIdleBeyondBudget();
    entry->idle.push_back(std::make_unique<Runner>(entry->plan, workers_));
  }
  std::unique_ptr<Runner> runner = std::move(entry->idle.back());
  entry->idle.pop_back();
  runner->entry = std::move(entry);
  return runner;
}

std::shared_ptr<PlanCache::Entry> PlanCache::Find(
    absl::Span<const Tensor> feeds) {
  const auto found = std::ranges::find_if(
      entries_,
      [&](const std::shared_ptr<Entry>& entry) { return entry->IsFor(feeds); });
  if (found == entries_.end()) return nullptr;
  std::rotate(entries_.begin(), found, found + 1);
  return entries_.front();
}

bool PlanCache::DeservesPlan(absl::Span<const Tensor> feeds) {
  size_t hash = 0;
  for (const Tensor& feed : feeds) hash = absl::HashOf(hash, feed.shape());
  if (sightings_.size() >= kMostShapesCounted) sightings_.clear();
  if (++sightings_[hash] < kSightingsForPlan) return false;
  sightings_.erase(hash);
  return true;
}

absl::StatusOr<std::shared_ptr<PlanCache::Entry>> PlanCache::FindOrPlan(
    absl::Span<const Tensor> feeds) {
  const std::lock_guard planning(planning_mutex_);
  std::unique_lock lock(mutex_);
  if (std::shared_ptr<Entry> planned_meanwhile = Find(feeds))
    return planned_meanwhile;
  const bool for_any = entries_.size() == kMostPlans && any_shapes_ == nullptr;
  lock.unlock();

  auto entry = std::make_shared<Entry>();
  for (size_t i = 0; !for_any && i < feeds.size(); ++i) {
    entry->feeds.push_back(TensorInfo::Of(feeds[i].dtype(), feeds[i].shape()));
  }
  ASSIGN_OR_RETURN(entry->plan, planner_(entry->feeds));

  lock.lock();
  if (for_any) return any_shapes_ = entry;
  if (entries_.size() == kMostPlans) entries_.pop_back();
  entries_.insert(entries_.begin(), entry);
  return entry;
}

void PlanCache::DropIdleBeyondBudget() {
  size_t bytes = 0;
  for (size_t i = 1; i < entries_.size(); ++i) {
    Entry& entry = *entries_[i];
    for (const std::unique_ptr<Runner>& runner : entry.idle) {
      bytes +=
          entry.plan->root().memory.arena_bytes + runner->executor.peak_bytes();
    }
    if (bytes > kIdleBudgetBytes) entry.idle.clear();
  }
}

void PlanCache::Clear() {
  const std::lock_guard lock(mutex_);
  if (any_shapes_) entries_.push_back(std::move(any_shapes_));
  for (const std::shared_ptr<Entry>& entry : entries_) entry->cleared = true;
  entries_.clear();
  SwapLast(nullptr);
  sightings_ = {};
}

}  // namespace sluice
