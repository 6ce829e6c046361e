// The last stage of planning: steps become NodeItems.

#ifndef SCHEDULER_PLAN_BUILD_VIEW_H_
#define SCHEDULER_PLAN_BUILD_VIEW_H_

#include "scheduler/graph_view.h"
#include "scheduler/plan/memory_plan.h"

namespace sluice {

// Adds the crossings that arrive in this frame.
GraphView BuildGraphView(const PreparedGraph& prepared,
                         const Schedule& schedule, const MemoryPlan& memory,
                         Crossings& crossings);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_BUILD_VIEW_H_
