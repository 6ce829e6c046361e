#ifndef SCHEDULER_PLAN_LOOP_INLINING_H_
#define SCHEDULER_PLAN_LOOP_INLINING_H_

#include <vector>

#include "scheduler/plan/prepared_graph.h"

namespace sluice {

// For weighing a loop against the work around it; the real count is unknown.
inline constexpr double kGuessedTrips = 16;

// For each frame, whether to run it as a back edge: it and the loops in it are
// well formed, and threads would gain nothing from overlapping its iterations.
std::vector<bool> ChooseInlinedLoops(const PreparedGraph& prepared);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_LOOP_INLINING_H_
