#ifndef SCHEDULER_PLAN_LISTING_H_
#define SCHEDULER_PLAN_LISTING_H_

#include <string>

#include "scheduler/plan/plan.h"

namespace sluice {

// All that planning has decided, as text: the nodes with their predicates, and
// for each frame its strands, live-until sets and NodeItems.
// docs/architecture.md reads one through.
std::string ListPlan(const Plan& plan);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_LISTING_H_
