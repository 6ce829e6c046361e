#include "runtime/plans.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/boundary.h"

namespace sluice {
namespace {

// Less than this is not worth a thread that wakes to look at it.
constexpr size_t kLeastWatchedBytes = 4 << 20;

}  // namespace

struct Plans::Runner {
  Runner(std::shared_ptr<const Plan> plan, Engine::Impl& engine)
      : executor(std::move(plan), engine.workers, engine.budget.get()) {}

  // Returns whether it is still worth watching.
  bool Sweep(uint64_t number) {
    if (std::exchange(last_sweep, number) != number) executor.ReleaseUnneeded();
    return executor.held_bytes() >= kLeastWatchedBytes;
  }

  Executor executor;
  uint64_t last_sweep = 0;
};

Plans::Plans(Planner planner, Engine::Impl& engine)
    : planner_(std::move(planner)), engine_(engine) {}

Plans::~Plans() {
  engine_.sweeper.Forget(*this);
  SwapLast(nullptr);
}

absl::Status Plans::PlanAhead() {
  ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, planner_({}));
  Add(std::move(plan));
  return absl::OkStatus();
}

// Flattened, because the calls on the way show in a small run.
[[gnu::flatten]] absl::Status Plans::Run(absl::Span<const Tensor> feeds,
                                         absl::Span<Tensor> results,
                                         const RunControl& control) {
  ASSIGN_OR_RETURN(Loan loan, Lend(feeds, control));
  absl::Status status = loan.executor().Run(feeds, results, control);
  if (!status.ok()) loan.Note(status);
  return status;
}

absl::StatusOr<Plans::Loan> Plans::Lend(absl::Span<const Tensor> feeds,
                                        const RunControl& control) {
  std::unique_ptr<Runner> runner = SwapLast(nullptr);
  if (runner == nullptr || !runner->executor.Bind(feeds)) {
    Shelve(std::move(runner));
    ASSIGN_OR_RETURN(runner, Borrow(feeds, control));
  }
  return Loan(*this, std::move(runner));
}

void Plans::TakeBack(std::unique_ptr<Runner> runner) {
  if (engine_.budget && engine_.budget->is_tight())
    runner->executor.ReleaseAll();
  const bool large = runner->executor.held_bytes() >= kLeastWatchedBytes &&
                     runner->Sweep(engine_.sweeper.sweeps());
  Shelve(SwapLast(std::move(runner)));
  if (large) engine_.sweeper.Watch(*this);
}

Plans::Loan::Loan(Plans& plans, std::unique_ptr<Runner> runner)
    : plans_(&plans), runner_(std::move(runner)) {}
Plans::Loan::Loan(Loan&&) noexcept = default;
Plans::Loan& Plans::Loan::operator=(Loan&&) noexcept = default;

Plans::Loan::~Loan() {
  if (runner_ == nullptr) return;
  // If there is no memory to keep it by, the executor goes.
  WithoutExceptions([&] {
    plans_->TakeBack(std::move(runner_));
    return absl::OkStatus();
  }).IgnoreError();
}

Executor& Plans::Loan::executor() const { return runner_->executor; }

// A run that found no memory may have left a great deal of it in its pool.
void Plans::Loan::Note(const absl::Status& status) {
  if (status.code() == absl::StatusCode::kResourceExhausted) runner_ = nullptr;
}

std::unique_ptr<Plans::Runner> Plans::SwapLast(std::unique_ptr<Runner> runner) {
  return std::unique_ptr<Runner>(last_.exchange(runner.release()));
}

void Plans::Shelve(std::unique_ptr<Runner> runner) {
  if (runner == nullptr) return;
  const std::lock_guard lock(mutex_);
  const auto is_its = [&](const std::shared_ptr<const Plan>& plan) {
    return plan.get() == &runner->executor.plan();
  };
  if (std::ranges::any_of(plans_, is_its)) idle_.push_back(std::move(runner));
}

[[gnu::noinline]] absl::StatusOr<std::unique_ptr<Plans::Runner>> Plans::Borrow(
    absl::Span<const Tensor> feeds, const RunControl& control) {
  std::shared_ptr<const Plan> plan = Find(feeds);
  if (plan == nullptr) {
    ASSIGN_OR_RETURN(plan,
                     Compiling([&] { return FindOrPlan(feeds, control); }));
  }
  std::unique_ptr<Runner> runner = TakeIdle(*plan, feeds);
  if (runner == nullptr) {
    runner = std::make_unique<Runner>(std::move(plan), engine_);
    runner->last_sweep = engine_.sweeper.sweeps();
  }
  if (!runner->executor.Bind(feeds)) {
    return absl::InternalError(
        "the request breaks the assumptions of its own plan");
  }
  return runner;
}

// One that is bound to these shapes already, or else the one that ran last.
std::unique_ptr<Plans::Runner> Plans::TakeIdle(const Plan& plan,
                                               absl::Span<const Tensor> feeds) {
  const std::lock_guard lock(mutex_);
  auto best = idle_.end();
  for (auto runner = idle_.end(); runner != idle_.begin();) {
    const Executor& executor = (*--runner)->executor;
    if (&executor.plan() != &plan) continue;
    if (best == idle_.end() || executor.binding().IsFor(feeds)) best = runner;
    if (executor.binding().IsFor(feeds)) break;
  }
  if (best == idle_.end()) return nullptr;
  std::unique_ptr<Runner> runner = std::move(*best);
  idle_.erase(best);
  return runner;
}

std::shared_ptr<const Plan> Plans::Find(absl::Span<const Tensor> feeds) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      plans_, [&](const auto& plan) { return plan->Accepts(feeds, sizes_); });
  if (found == plans_.end()) return nullptr;
  std::rotate(plans_.begin(), found, found + 1);
  return plans_.front();
}

absl::StatusOr<std::shared_ptr<const Plan>> Plans::FindOrPlan(
    absl::Span<const Tensor> feeds, const RunControl& control) {
  std::unique_lock planning(planning_mutex_, std::defer_lock);
  do {
    RETURN_IF_ERROR(control.Interruption());
  } while (!planning.try_lock_until(std::chrono::system_clock::now() +
                                    std::chrono::milliseconds(1)));
  if (std::shared_ptr<const Plan> planned_meanwhile = Find(feeds)) {
    return planned_meanwhile;
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, planner_(feeds));
  Add(plan);
  return plan;
}

void Plans::Add(std::shared_ptr<const Plan> plan) {
  const std::lock_guard lock(mutex_);
  if (plans_.size() == kMostPlans) {
    std::erase_if(idle_, [&](const std::unique_ptr<Runner>& runner) {
      return &runner->executor.plan() == plans_.back().get();
    });
    plans_.pop_back();
  }
  plans_.insert(plans_.begin(), std::move(plan));
}

bool Plans::Sweep() {
  const uint64_t number = engine_.sweeper.sweeps();
  const std::lock_guard lock(mutex_);
  bool large = false;
  for (const std::unique_ptr<Runner>& runner : idle_)
    large |= runner->Sweep(number);
  // A caller that comes meanwhile waits in Find, and then finds this one back.
  if (std::unique_ptr<Runner> last = SwapLast(nullptr)) {
    large |= last->Sweep(number);
    idle_.push_back(std::move(last));
  }
  return large;
}

void Plans::DropExecutors() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
  SwapLast(nullptr);
}

size_t Plans::size() {
  const std::lock_guard lock(mutex_);
  return plans_.size();
}

}  // namespace sluice
