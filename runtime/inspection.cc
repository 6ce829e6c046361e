#include "runtime/inspection.h"

#include <algorithm>
#include <utility>

#include "graph/passes/prune.h"
#include "runtime/boundary.h"
#include "runtime/model.h"
#include "scheduler/plan/binding.h"

namespace sluice {
namespace {

void DescribeMemory(const Plan& plan, const Binding& binding,
                    const FramePlan& frame_plan, Inspection& inspection) {
  const MemoryPlan& memory = frame_plan.memory;
  const int last_step = static_cast<int>(frame_plan.schedule.steps.size()) - 1;
  inspection.strands += static_cast<int>(frame_plan.view.strands.size());
  const FrameId frame = frame_plan.schedule.frame;
  inspection.arena_bytes += binding.arena_bytes(frame);
  for (SlotId id = 0; id < memory.slots.size(); ++id) {
    const Slot& slot = memory.slots[id];
    const Lifetime& life = slot.lifetime;
    if (slot.pooled && !life.outlasts_steps) ++inspection.pooled_tensors;
    if (slot.storage != Slot::kArena || slot.root != id) continue;
    const Node& node = plan.graph()[slot.output.node];
    const size_t bytes = binding.blank(slot.type).bytes();
    const Buffer& buffer = memory.buffers[slot.buffer];
    inspection.unshared_bytes += bytes;
    inspection.placements.push_back(
        {node.origin ? node.origin->name : node.op->name, frame,
         binding.OffsetOf(frame, buffer.block) + buffer.offset, bytes,
         life.written,
         life.outlasts_steps ? last_step : std::ranges::max(life.live_until)});
  }
}

void DescribePlan(const Plan& plan, const Binding& binding,
                  Inspection& inspection) {
  const PreparedGraph& prepared = plan.prepared;
  inspection.graph = prepared.graph;
  inspection.frame_of_node = prepared.frames.frame_of;
  for (FrameId id = 0; id < prepared.frames.size(); ++id) {
    const Frame& frame = prepared.frames[id];
    const FramePlan* frame_plan = plan.frame_plans[id].get();
    inspection.frames.push_back(
        {frame.name, frame.parent, frame.parallel_iterations,
         frame_plan == nullptr, frame_plan ? binding.arena_bytes(id) : 0});
    if (frame_plan) DescribeMemory(plan, binding, *frame_plan, inspection);
  }
}

}  // namespace

absl::StatusOr<Inspection> Inspect(const Model& model,
                                   absl::Span<const NamedTensor> inputs,
                                   absl::Span<const std::string> outputs,
                                   std::string_view signature) {
  return Compiling([&]() -> absl::StatusOr<Inspection> {
    const Model::Impl& impl = Internals::ImplOf(model);
    std::vector<std::string> names;
    for (const NamedTensor& input : inputs) names.push_back(input.name);
    ASSIGN_OR_RETURN(ExtractRequest request,
                     impl.Resolve(names, outputs, signature));
    ASSIGN_OR_RETURN(Extraction extraction, impl.source->Extract(request));
    if (!impl.source->EnforcesShapes()) {
      std::vector<Tensor> given;
      for (const NamedTensor& input : inputs) given.push_back(input.tensor);
      if (OtherShapes::AreNeeded(extraction.graph, given)) {
        for (const Tensor& one : given)
          request.feed_ranks.push_back(one.rank());
        ASSIGN_OR_RETURN(extraction, impl.source->Extract(request));
      }
    }
    Graph& graph = extraction.graph;
    Inspection inspection{.unsupported_ops = extraction.unsupported_ops,
                          .nodes = graph.size()};
    if (!inspection.unsupported_ops.empty()) return inspection;

    Prune(graph);
    inspection.nodes = graph.size();
    std::vector<Tensor> example;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].tensor.dtype() == DType::kUnknown) continue;
      RETURN_IF_ERROR(
          CheckFeed(graph, i, example.emplace_back(inputs[i].tensor)));
    }
    if (example.size() < inputs.size()) example.clear();
    std::vector<PassReport> passes;
    ASSIGN_OR_RETURN(
        const auto plan,
        impl.compiler->PlanFor(std::move(graph), impl.DimNamesOf(request),
                               example, &passes));
    Binding binding(*plan);
    if (example.empty() || !binding.Bind(example)) binding.BindNominal();
    for (const PassReport& pass : passes) {
      inspection.passes.push_back(
          {pass.name, pass.rewrites, pass.nodes_before, pass.nodes_after});
    }
    DescribePlan(*plan, binding, inspection);
    inspection.plan = plan;
    return inspection;
  });
}

}  // namespace sluice
