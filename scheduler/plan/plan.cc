#include "scheduler/plan/plan.h"

#include <algorithm>
#include <utility>

#include "scheduler/plan/build_view.h"

namespace sluice {
namespace {

std::unique_ptr<FramePlan> PlanFrame(Plan& plan, FrameId frame) {
  const PreparedGraph& p = plan.prepared;
  auto frame_plan = std::make_unique<FramePlan>();
  frame_plan->schedule = OrderSteps(p, frame);
  FormStrands(p, frame_plan->schedule);
  frame_plan->memory = PlanMemory(p, frame_plan->schedule);
  frame_plan->view = BuildGraphView(p, frame_plan->schedule, frame_plan->memory,
                                    plan.crossings);
  for (SlotId id = 0; id < frame_plan->memory.slots.size(); ++id) {
    if (frame_plan->memory.slots[id].storage == Slot::kCounted)
      frame_plan->counted_slots.push_back(id);
  }
  if (frame != kRootFrame) {
    frame_plan->position =
        plan.frame_plans[p.frames[frame].parent]->num_children++;
  }
  return frame_plan;
}

bool CanUseThreads(const Plan& plan) {
  const auto may_split = [](const Work& work) {
    return work.kind == Work::kDynamic ||
           (work.kernel.splits && work.cost_ns >= kSplitWorkNs);
  };
  const auto forks = [](const std::unique_ptr<FramePlan>& frame_plan) {
    return frame_plan && frame_plan->view.strands.size() > 1 &&
           std::ranges::any_of(frame_plan->view.strands, &StrandItem::heavy);
  };
  return std::ranges::any_of(plan.prepared.work, may_split) ||
         std::ranges::any_of(plan.frame_plans, forks);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> Plan::Create(
    Graph graph, const PlanOptions& options) {
  auto plan = std::make_shared<Plan>();
  ASSIGN_OR_RETURN(plan->prepared, PrepareGraph(std::move(graph), options));
  for (FrameId frame = 0; frame < plan->prepared.frames.size(); ++frame) {
    plan->frame_plans.push_back(
        plan->prepared.inlined[frame] ? nullptr : PlanFrame(*plan, frame));
  }
  const MemoryPlan& memory = plan->root().memory;
  for (const NamedOutput& feed : plan->graph().feeds) {
    plan->feed_slots.push_back(memory.SlotOf(plan->graph(), feed.output));
  }
  for (const NamedOutput& fetch : plan->graph().fetches) {
    plan->fetch_slots.push_back(memory.SlotOf(plan->graph(), fetch.output));
  }
  plan->can_use_threads = CanUseThreads(*plan);
  return plan;
}

}  // namespace sluice
