#ifndef SCHEDULER_PLAN_REALLOCATION_H_
#define SCHEDULER_PLAN_REALLOCATION_H_

#include <algorithm>

#include "graph/analysis/predicates.h"
#include "scheduler/plan/happens_before.h"

namespace sluice {

// When some bytes are in use within one iteration.
struct Lifetime {
  StepId written = 0;
  StepSet live_until;
  // Whether it is read after the last step, as a fetch is.
  bool outlasts_steps = false;
  Predicate live = kAlways;
};

// Which lifetimes may share bytes in every schedule. Its edges are answered on
// demand, since there can be quadratically many.
class ReallocationGraph {
 public:
  ReallocationGraph(const HappensBefore& order, const Predicates& predicates)
      : order_(order), predicates_(predicates) {}

  // Transitive, unlike MayShare.
  bool EndsBefore(const Lifetime& a, const Lifetime& b) const {
    return !a.outlasts_steps &&
           std::ranges::all_of(a.live_until, [&](StepId last) {
             return order_.Precedes(last, b.written);
           });
  }

  bool MayShare(const Lifetime& a, const Lifetime& b) const {
    return (a.written < b.written ? EndsBefore(a, b) : EndsBefore(b, a)) ||
           predicates_.Exclusive(a.live, b.live);
  }

 private:
  const HappensBefore& order_;
  const Predicates& predicates_;
};

}  // namespace sluice

#endif  // SCHEDULER_PLAN_REALLOCATION_H_
