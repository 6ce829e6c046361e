#include "scheduler/run/gang.h"

#include <algorithm>
#include <new>

#include "scheduler/run/clock.h"

namespace sluice {
namespace {

// What a member may take between two products before it falls behind. Those
// that have then get such turns with the rest, so an endless loop costs its
// neighbours half of their speed at most.
constexpr absl::Duration kTurn = absl::Milliseconds(5);

// Calls `multiply` inside each observer of the runs.
absl::Status Observed(absl::Span<Executor* const> runs, int size,
                      absl::FunctionRef<absl::Status()> multiply) {
  if (runs.empty()) return multiply();
  return runs.front()->ObserveProduct(
      size, [&] { return Observed(runs.subspan(1), size, multiply); });
}

}  // namespace

void Gang::Run(absl::Span<Executor* const> founders) {
  workers_.Run([&](TaskGroup* group) {
    group_ = group;
    Enlist(founders);
    while (!members_.empty()) Step();
    loops_.Dismiss();
  });
}

void Gang::Step() {
  const absl::Time now = WallTime();
  const bool starts_over = PlaceAfter(last_place_) == kNowhere;
  if (starts_over) sweep_start_ = now;
  const bool open = starts_over || now - sweep_start_ < limits_.patience;
  if ((open && Recruit()) || starts_over) last_place_ = kStraggling;

  int64_t place = PlaceAfter(last_place_);
  const bool for_stragglers = place == kNowhere || now >= stragglers_turn_;
  if (for_stragglers &&
      std::ranges::count(members_, kStraggling, &Member::place) > 0) {
    place = kStraggling;
  }
  const bool computed = place != kStraggling && MultiplyAt(place);
  for (Member& member : members_) {
    if (member.place == place) Advance(member, computed);
  }
  std::erase_if(members_, [](const Member& member) { return !member.run; });
  if (place == kStraggling) {
    const absl::Time end = WallTime();
    stragglers_turn_ = end + (end - now);
  } else {
    last_place_ = place;
  }
}

void Gang::Enlist(absl::Span<Executor* const> runs) {
  for (Executor* run : runs) {
    run->Enlist(group_, loops_);
    Member member = {run};
    Advance(member, /*computed=*/false);
    if (member.run != nullptr) members_.push_back(member);
  }
}

bool Gang::Recruit() {
  int64_t rows = kEnoughRows;
  for (const Member& member : members_) {
    if (member.place == kStraggling) return false;
    rows -= member.run->stop().product->kernel.rows;
  }
  const int room = limits_.members - static_cast<int>(members_.size());
  if (room <= 0 || rows <= 0) return false;
  std::vector<Executor*> recruits;
  roster_.Recruit(room, rows, recruits);
  Enlist(recruits);
  return !recruits.empty();
}

void Gang::Advance(Member& member, bool computed) {
  if (!member.run->Advance(computed, WallTime() + kTurn)) {
    return roster_.Dismiss(*std::exchange(member.run, nullptr));
  }
  const Executor::Stop& stop = member.run->stop();
  member.place =
      stop.product == nullptr
          ? kStraggling
          : places_.try_emplace(stop.item, places_.size()).first->second;
}

int64_t Gang::PlaceAfter(int64_t place) const {
  int64_t next = kNowhere;
  for (const Member& member : members_) {
    if (member.place > place) next = std::min(next, member.place);
  }
  return next;
}

// Unless this returns true, each member there multiplies for itself, and so
// meets any error of its own.
bool Gang::MultiplyAt(int64_t place) {
  if (std::ranges::count(members_, place, &Member::place) < 2) return false;
  try {
    sharers_.clear();
    contexts_.clear();
    for (const Member& member : members_) {
      if (member.place != place) continue;
      const absl::StatusOr<KernelContext> context =
          member.run->ProductContext(*this);
      if (!context.ok()) return false;
      sharers_.push_back(member.run);
      contexts_.push_back(*context);
    }
    const Kernel& kernel = sharers_.front()->stop().product->kernel;
    return Observed(sharers_, static_cast<int>(sharers_.size()),
                    [&] { return kernel.run_together(kernel, contexts_); })
        .ok();
  } catch (const std::bad_alloc&) {
    return false;
  }
}

absl::Status Gang::Allocate(DType dtype, const Shape& shape, Tensor& tensor) {
  return pool_.Allocate(dtype, shape, tensor);
}

// The products that are shared allocate nothing inside their loops.
void Gang::ParallelFor(int64_t count, double item_ns, Range body) {
  if (count <= 0) return;
  if (static_cast<double>(count) * item_ns < kSplitWorkNs || !group_) {
    return body(0, count);
  }
  loops_.Run(group_, threads(), count, item_ns, body);
}

}  // namespace sluice
