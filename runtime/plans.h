#ifndef RUNTIME_PLANS_H_
#define RUNTIME_PLANS_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "graph/base/fork.h"
#include "runtime/engine.h"
#include "runtime/sweeper.h"
#include "scheduler/run/executor.h"

namespace sluice {

// One Callable's plan, with its idle executors. Thread-safe.
//
// A request that breaks the plan's assumptions gets another plan, made with its
// own answers to the same questions: say, for a mask that broadcasts along the
// batch, or for the other side of a branch on a size.
class Plans final : private Sweeper::Client {
 public:
  // Past this, the least recently used is made again when it is next needed.
  static constexpr size_t kMostPlans = 16;

  // With no example, it makes the plan for the likeliest requests.
  using Planner = std::function<absl::StatusOr<std::shared_ptr<const Plan>>(
      absl::Span<const Tensor> example)>;

  struct Runner;

  // An executor that is bound to a request's shapes, until it is given back.
  class Loan {
   public:
    Loan(Plans& plans, std::unique_ptr<Runner> runner);
    Loan(Loan&&) noexcept;
    Loan& operator=(Loan&&) noexcept;
    ~Loan();

    Executor& executor() const;
    // How its run ended.
    void Note(const absl::Status& status);

   private:
    Plans* plans_;
    std::unique_ptr<Runner> runner_;
  };

  Plans(Planner planner, Engine::Impl& engine);
  ~Plans();

  // Makes that plan, and so packs the weights, ahead of any request.
  absl::Status PlanAhead();

  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> results,
                   const RunControl& control);

  absl::StatusOr<Loan> Lend(absl::Span<const Tensor> feeds,
                            const RunControl& control);

  // Runs under way are not disturbed.
  void DropExecutors();
  size_t size();

 private:
  using Runners = std::vector<std::unique_ptr<Runner>>;

  bool Sweep() override;
  std::unique_ptr<Runner> SwapLast(std::unique_ptr<Runner> runner);
  void TakeBack(std::unique_ptr<Runner> runner);
  void Shelve(std::unique_ptr<Runner> runner);
  absl::StatusOr<std::unique_ptr<Runner>> Borrow(absl::Span<const Tensor> feeds,
                                                 const RunControl& control);
  std::unique_ptr<Runner> TakeIdle(const Plan& plan,
                                   absl::Span<const Tensor> feeds);
  std::shared_ptr<const Plan> Find(absl::Span<const Tensor> feeds);
  absl::StatusOr<std::shared_ptr<const Plan>> FindOrPlan(
      absl::Span<const Tensor> feeds, const RunControl& control);
  void Add(std::shared_ptr<const Plan> plan);

  const Planner planner_;
  Engine::Impl& engine_;
  // Owns the one that ran last, so that a lone caller takes no lock.
  std::atomic<Runner*> last_ = nullptr;
  // Held while planning, which leaves the runs of other plans free to go on.
  std::timed_mutex planning_mutex_;
  ForkSafeMutex mutex_;
  std::vector<std::shared_ptr<const Plan>> plans_;  // most recently used first
  Runners idle_;
  Sizes sizes_;  // scratch
};

}  // namespace sluice

#endif  // RUNTIME_PLANS_H_
