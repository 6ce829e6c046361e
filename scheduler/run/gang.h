// Runs that walk their plan in lockstep on one thread, and share each pass over
// the weights.
//
// A member runs by itself until it comes to a product that would wait for its
// weights, and stops there. The gang visits the products in the order in which
// runs meet them, and starts over after the last, like a lift that only goes
// up. So nobody waits longer than one sweep, and members that a branch, a loop
// or a late start has parted come together again.

#ifndef SCHEDULER_RUN_GANG_H_
#define SCHEDULER_RUN_GANG_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "scheduler/run/executor.h"

namespace sluice {

class Gang final : private KernelHost {
 public:
  // Where members come from and go to. It is called on the gang's thread.
  class Roster {
   public:
    // Adds runs that have begun: at most `most`, and none once they bring
    // `rows` rows to the products, or after one that brings none.
    virtual void Recruit(int most, int64_t rows,
                         std::vector<Executor*>& runs) = 0;
    // The run is over, but for Executor::End.
    virtual void Dismiss(Executor& run) = 0;

   protected:
    ~Roster() = default;
  };

  struct Limits {
    int members = 1;
    // How far into a sweep a newcomer still makes the gang wait for it.
    absl::Duration patience;
  };

  // With this many rows, a product no longer waits for its weights.
  static constexpr int64_t kEnoughRows = 48;

  Gang(Workers& workers, const Limits& limits, Roster& roster)
      : workers_(workers), limits_(limits), roster_(roster) {}

  // Returns once all members are dismissed, later recruits included.
  void Run(absl::Span<Executor* const> founders);

 private:
  struct Member {
    Executor* run;  // null once dismissed
    // Of the product at which it waits, in the order of a sweep.
    int64_t place;
  };
  // For a member that is between products, having used up its turn.
  static constexpr int64_t kStraggling = -1;
  static constexpr int64_t kNowhere = INT64_MAX;

  absl::Status Allocate(DType dtype, const Shape& shape,
                        Tensor& tensor) override;
  void ParallelFor(int64_t count, double item_ns, Range body) override;
  absl::Status Poll() override { return absl::OkStatus(); }
  int threads() const override { return group_ ? workers_.threads() : 1; }

  void Step();
  void Enlist(absl::Span<Executor* const> runs);
  bool Recruit();
  void Advance(Member& member, bool computed);
  int64_t PlaceAfter(int64_t place) const;
  bool MultiplyAt(int64_t place);

  Workers& workers_;
  const Limits limits_;
  Roster& roster_;
  TaskGroup* group_ = nullptr;
  // Also the members', since a helper may arrive after one has left.
  ParallelLoops loops_;
  BufferPool pool_;

  std::vector<Member> members_;
  absl::flat_hash_map<const NodeItem*, int64_t> places_;
  int64_t last_place_ = kNowhere;
  absl::Time sweep_start_;
  absl::Time stragglers_turn_;
  std::vector<Executor*> sharers_;
  std::vector<KernelContext> contexts_;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_GANG_H_
