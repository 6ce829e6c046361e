#ifndef RUNTIME_PLAN_CACHE_H_
#define RUNTIME_PLAN_CACHE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/base/fork.h"
#include "scheduler/run/executor.h"

namespace sluice {

// One Callable's plans, by input shapes, with their idle executors.
// Thread-safe.
//
// The first shapes to come each get a plan. Once the cache is full, new shapes
// share one plan that leaves them open, so shapes that never repeat cost no
// compiling; a shape that keeps coming then displaces the least recently used.
class PlanCache {
 public:
  static constexpr size_t kMostPlans = 48;

  // An empty list of types asks for the plan that takes any.
  using Planner = std::function<absl::StatusOr<std::shared_ptr<const Plan>>(
      absl::Span<const TensorInfo> feeds)>;

  PlanCache(Planner planner, Workers& workers);
  ~PlanCache();

  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> results,
                   const RunControl& control);

  // Runs under way are not disturbed.
  void Clear();

 private:
  struct Entry;
  struct Runner;

  std::unique_ptr<Runner> SwapLast(std::unique_ptr<Runner> runner);
  void Shelve(std::unique_ptr<Runner> runner);
  absl::StatusOr<std::unique_ptr<Runner>> Borrow(
      absl::Span<const Tensor> feeds);
  std::shared_ptr<Entry> Find(absl::Span<const Tensor> feeds);
  absl::StatusOr<std::shared_ptr<Entry>> FindOrPlan(
      absl::Span<const Tensor> feeds);
  bool DeservesPlan(absl::Span<const Tensor> feeds);
  void DropIdleBeyondBudget();

  const Planner planner_;
  Workers& workers_;
  // Owns the one that ran last, so that a call like that one takes no lock.
  std::atomic<Runner*> last_ = nullptr;
  // Held while planning, which leaves runs of known shapes free to go on.
  std::mutex planning_mutex_;
  ForkSafeMutex mutex_;
  std::vector<std::shared_ptr<Entry>> entries_;  // most recently used first
  std::shared_ptr<Entry> any_shapes_;
  // How often each shape has used that one, by hash.
  absl::flat_hash_map<size_t, int> sightings_;
};

}  // namespace sluice

#endif  // RUNTIME_PLAN_CACHE_H_
