#include "scheduler/plan/plan.h"

#include <algorithm>
#include <utility>

#include "scheduler/plan/build_view.h"

namespace sluice {
namespace {

absl::StatusOr<std::unique_ptr<FramePlan>> PlanFrame(Plan& plan,
                                                     FrameId frame) {
  PreparedGraph& p = plan.prepared;
  auto frame_plan = std::make_unique<FramePlan>();
  frame_plan->schedule = OrderSteps(p, frame);
  FormStrands(p, frame_plan->schedule);
  ASSIGN_OR_RETURN(frame_plan->memory, PlanMemory(p, frame_plan->schedule));
  frame_plan->view = BuildGraphView(p, frame_plan->schedule, frame_plan->memory,
                                    plan.crossings);
  for (SlotId id = 0; id < frame_plan->memory.slots.size(); ++id) {
    const Slot& slot = frame_plan->memory.slots[id];
    if (slot.storage == Slot::kCounted) {
      frame_plan->counted_slots.push_back(id);
    } else if (slot.storage == Slot::kArena) {
      const Buffer& buffer = frame_plan->memory.buffers[slot.buffer];
      frame_plan->bound_slots.push_back(
          {id, slot.type, buffer.block, false,
           buffer.offset + slot.offset_in_buffer});
    } else if (slot.storage == Slot::kConstant && slot.info->integers) {
      frame_plan->bound_slots.push_back(
          {.id = id, .type = slot.type, .holds_sizes = true});
    }
  }
  if (frame != kRootFrame) {
    frame_plan->position =
        plan.frame_plans[p.frames[frame].parent]->num_children++;
  }
  return frame_plan;
}

void FindWhatVaries(Plan& plan) {
  const PreparedGraph& p = plan.prepared;
  for (TypeId id = 0; id < p.table.types().size(); ++id) {
    if (p.table.types()[id].varies()) plan.varying_types.push_back(id);
  }
  for (const Work& work : p.work) {
    if (work.time == Work::kSized) plan.sized_kinds.push_back(work.kind);
  }
  std::vector<KindId>& kinds = plan.sized_kinds;
  std::ranges::sort(kinds);
  kinds.erase(std::unique(kinds.begin(), kinds.end()), kinds.end());
}

void FindUsesForThreads(Plan& plan) {
  for (const Work& work : plan.prepared.work) {
    if (work.time == Work::kFixed) plan.fixed_cost_ns += work.cost_ns;
    plan.always_uses_threads |=
        work.time == Work::kLate || (work.time == Work::kFixed && work.splits &&
                                     work.cost_ns >= kSplitWorkNs);
  }
  plan.forks =
      std::ranges::any_of(plan.frame_plans, [](const auto& frame_plan) {
        return frame_plan && frame_plan->view.strands.size() > 1 &&
               std::ranges::any_of(frame_plan->view.strands,
                                   &StrandItem::heavy);
      });
  // The work of a loop is more than its nodes' costs.
  plan.always_uses_threads |= plan.forks && plan.prepared.frames.size() > 1;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> Plan::Create(
    Graph graph, const PlanOptions& options) {
  auto plan = std::make_shared<Plan>();
  ASSIGN_OR_RETURN(plan->prepared, PrepareGraph(std::move(graph), options));
  for (FrameId frame = 0; frame < plan->prepared.frames.size(); ++frame) {
    plan->frame_plans.emplace_back();
    if (plan->prepared.inlined[frame]) continue;
    ASSIGN_OR_RETURN(plan->frame_plans[frame], PlanFrame(*plan, frame));
  }
  const MemoryPlan& memory = plan->root().memory;
  for (const NamedOutput& feed : plan->graph().feeds) {
    plan->feed_slots.push_back(memory.SlotOf(plan->graph(), feed.output));
    plan->feed_types.push_back(memory.slots[plan->feed_slots.back()].type);
  }
  for (const NamedOutput& fetch : plan->graph().fetches) {
    plan->fetch_slots.push_back(memory.SlotOf(plan->graph(), fetch.output));
  }
  FindWhatVaries(*plan);
  FindUsesForThreads(*plan);
  return plan;
}

bool Plan::Accepts(absl::Span<const Tensor> feeds, Sizes& sizes) const {
  const auto admits = [&](const NamedOutput& feed, const Tensor& given) {
    return Admits(graph().info(feed.output), given);
  };
  return std::ranges::equal(graph().feeds, feeds, admits) &&
         (!graph().symbols || graph().symbols->Evaluate(feeds, sizes));
}

}  // namespace sluice
