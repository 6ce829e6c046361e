#include "scheduler/plan/plan.h"

#include <algorithm>
#include <utility>

namespace sluice {
namespace {

std::unique_ptr<Program> PlanProgram(Plan& plan, FrameId frame) {
  const PreparedGraph& p = plan.prepared;
  auto program = std::make_unique<Program>();
  program->schedule = OrderSteps(p, frame);
  FormStrands(p, program->schedule);
  program->memory = PlanMemory(p, program->schedule);
  program->view =
      BuildGraphView(p, program->schedule, program->memory, plan.crossings);
  for (SlotId id = 0; id < program->memory.slots.size(); ++id) {
    if (program->memory.slots[id].storage == Slot::kCounted)
      program->counted_slots.push_back(id);
  }
  if (frame != kRootFrame) {
    program->position = plan.programs[p.frames[frame].parent]->num_children++;
  }
  return program;
}

bool CanUseThreads(const Plan& plan) {
  const auto may_split = [](const Work& work) {
    return work.kind == Work::kDynamic ||
           (work.kernel.splits && work.cost_ns >= kSplitWorkNs);
  };
  const auto forks = [](const std::unique_ptr<Program>& program) {
    return program && program->view.strands.size() > 1 &&
           std::ranges::any_of(program->view.strands, &StrandItem::heavy);
  };
  return std::ranges::any_of(plan.prepared.work, may_split) ||
         std::ranges::any_of(plan.programs, forks);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> Plan::Create(
    Graph graph, const PlanOptions& options) {
  auto plan = std::make_shared<Plan>();
  ASSIGN_OR_RETURN(plan->prepared, PrepareGraph(std::move(graph), options));
  for (FrameId frame = 0; frame < plan->prepared.frames.size(); ++frame) {
    plan->programs.push_back(
        plan->prepared.inlined[frame] ? nullptr : PlanProgram(*plan, frame));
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
