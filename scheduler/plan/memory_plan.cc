#include "scheduler/plan/memory_plan.h"

#include <algorithm>
#include <utility>

#include "graph/core_ops.h"

namespace sluice {
namespace {

// A Merge or loop variable up to this size is copied into a place of its own,
// so that its readers can be bound ahead of time. A larger one is passed by
// reference, and then its sources come from the pool.
constexpr size_t kLargestCopiedBytes = 16 << 10;
// An arena is allocated whole, whether or not every branch is taken.
constexpr size_t kLargestPlannedBytes = size_t{1} << 30;
constexpr size_t kLargestConditionalBytes = 64 << 20;

size_t BytesOf(const TensorInfo& info) {
  return info.size() * DTypeSize(info.dtype);
}

bool FitsArena(const TensorInfo& info, size_t largest) {
  return info.is_static() && IsPlain(info.dtype) && BytesOf(info) <= largest;
}

class MemoryPlanner {
 public:
  MemoryPlanner(const PreparedGraph& prepared, const Schedule& schedule)
      : p_(prepared),
        graph_(prepared.graph),
        schedule_(schedule),
        order_(schedule.strands),
        slots_(plan_.slots) {}

  MemoryPlan Run() && {
    for (const NodeId id : schedule_.nodes) AddSlots(id);
    for (const Step& step : schedule_.steps) {
      if (step.kind == Step::kLoopBegin) AddMoves(step.loop);
    }
    KeepReferencedBytesOutOfArena();
    FindLifetimes();
    AssignBuffers();
    plan_.arena_bytes =
        LayOutArena({order_, p_.deadness.predicates}, plan_.buffers);
    return std::move(plan_);
  }

 private:
  SlotId Read(Output output) {
    const TensorInfo& info = graph_.info(output);
    if (info.value && !plan_.constants.contains(info.value.get())) {
      plan_.constants[info.value.get()] = NewSlot(output, Slot::kConstant, 0);
    }
    return plan_.SlotOf(graph_, output);
  }

  SlotId NewSlot(Output output, Slot::Storage storage, StepId written) {
    const auto id = static_cast<SlotId>(slots_.size());
    slots_.push_back({.storage = storage,
                      .output = output,
                      .info = &graph_.info(output),
                      .root = id,
                      .lifetime = {.written = written,
                                   .live = schedule_.steps[written].live}});
    return id;
  }

  void AddSlots(NodeId id) {
    const Node& node = graph_[id];
    const StepId step = schedule_.ReadyAt(id);
    const bool received = schedule_.steps[step].kind == Step::kReceive &&
                          schedule_.steps[step].node == id;
    if (node.op == &ops::kPlaceholder) {
      plan_.written[id] = NewSlot({id, 0}, Slot::kFeed, step);
    } else if (received) {
      plan_.written[id] = NewSlot({id, 0}, Slot::kCounted, step);
    } else if (node.op == &ops::kMerge) {
      const bool copied = FitsArena(node.outputs[0], kLargestCopiedBytes);
      plan_.written[id] =
          NewSlot({id, 0}, copied ? Slot::kArena : Slot::kCounted, step);
      NewSlot({id, 1}, Slot::kArena, step);
    } else if (p_.work[id].kind != Work::kNone) {
      AddKernelSlots(id, step);
    } else if (ops::IsStructural(*node.op) && !node.inputs.empty()) {
      plan_.passed_on[id] = Read(node.inputs[0]);
    }
  }

  void AddKernelSlots(NodeId id, StepId step) {
    const Node& node = graph_[id];
    const Work& work = p_.work[id];
    const bool fixed_views = !work.kernel.view_offsets.empty();
    const bool views = fixed_views || (work.kind == Work::kDynamic &&
                                       node.op->is(Op::kMayView));
    const SlotId whole = views ? Read(node.inputs[0]) : 0;
    const size_t largest = schedule_.steps[step].live == kAlways
                               ? kLargestPlannedBytes
                               : kLargestConditionalBytes;
    plan_.written[id] = static_cast<SlotId>(slots_.size());
    for (int port = 0; port < node.outputs.size(); ++port) {
      const TensorInfo& info = node.outputs[port];
      const bool planned =
          views ? fixed_views && slots_[whole].storage == Slot::kArena
                : FitsArena(info, largest);
      Slot& slot = slots_[NewSlot(
          {id, port}, planned ? Slot::kArena : Slot::kCounted, step)];
      if (views) slot.root = slots_[whole].root;
      if (fixed_views && info.size() > 0) {
        slot.offset_in_buffer =
            slots_[whole].offset_in_buffer +
            work.kernel.view_offsets[port] * DTypeSize(info.dtype);
      }
    }
  }

  // A variable whose next value is another variable, or a view of one, takes it
  // by way of a spare slot.
  void AddMoves(FrameId loop) {
    const Schedule::LoopSteps& steps = schedule_.loops.at(loop);
    MemoryPlan::LoopMoves moves;
    std::vector<Move> later;
    for (const NodeId merge : p_.frames[loop].loop_merges) {
      const SlotId variable = plan_.written.at(merge);
      for (const Output from : graph_[merge].inputs) {
        SlotId source = Read(graph_[from.node].inputs[0]);
        if (graph_[from.node].op == &ops::kEnter) {
          moves.entering.push_back({source, variable});
          continue;
        }
        if (source == variable) continue;
        if (slots_[slots_[source].root].lifetime.written == steps.begin) {
          const SlotId spare =
              NewSlot({merge, 0}, slots_[variable].storage, steps.back);
          moves.continuing.push_back({std::exchange(source, spare), spare});
        }
        later.push_back({source, variable});
      }
    }
    moves.continuing.insert(moves.continuing.end(), later.begin(), later.end());
    plan_.loops[loop] = std::move(moves);
  }

  // A reference may outlive any plan for the bytes it refers to, so whatever is
  // sent to another iteration or assigned by reference must be counted.
  void KeepReferencedBytesOutOfArena() {
    absl::flat_hash_map<SlotId, std::vector<SlotId>> sources;
    std::vector<SlotId> referenced;
    for (const Step& step : schedule_.steps) {
      if (step.kind == Step::kSend) {
        referenced.push_back(Read(graph_[step.node].inputs[0]));
      } else if (step.kind == Step::kLoopBegin) {
        const MemoryPlan::LoopMoves& moves = plan_.loops[step.loop];
        for (const Move move : moves.entering)
          sources[move.to].push_back(move.from);
        for (const Move move : moves.continuing)
          sources[move.to].push_back(move.from);
      } else if (step.kind != Step::kEntry &&
                 graph_[step.node].op == &ops::kMerge) {
        for (const Output from : graph_[step.node].inputs) {
          sources[plan_.written.at(step.node)].push_back(Read(from));
        }
      }
    }
    for (const auto& [assigned, unused] : sources) {
      if (slots_[assigned].storage == Slot::kCounted)
        referenced.push_back(assigned);
    }
    std::vector<bool> visited(slots_.size());
    while (!referenced.empty()) {
      const SlotId root = slots_[referenced.back()].root;
      referenced.pop_back();
      if (visited[root]) continue;
      visited[root] = true;
      if (slots_[root].storage == Slot::kArena)
        slots_[root].storage = Slot::kCounted;
      if (const auto found = sources.find(root); found != sources.end()) {
        referenced.insert(referenced.end(), found->second.begin(),
                          found->second.end());
      }
    }
    for (Slot& slot : slots_) {
      if (slot.storage == Slot::kArena)
        slot.storage = slots_[slot.root].storage;
      const Work& work = p_.work[slot.output.node];
      slot.pooled = slot.storage == Slot::kCounted &&
                    work.kind != Work::kNone &&
                    work.kernel.view_offsets.empty();
    }
  }

  // Calls visit(slot) for the slot and, if they are in the arena, the bytes it
  // views. Counted bytes are kept by the view's own reference.
  template <typename Visit>
  void ForSlotAndBytes(SlotId id, Visit visit) {
    const SlotId root = slots_[id].root;
    visit(slots_[id]);
    if (root != id && slots_[root].storage == Slot::kArena) visit(slots_[root]);
  }

  // What a loop reads from outside lasts until the loop ends.
  void Use(SlotId id, StepId user) {
    ForSlotAndBytes(id, [&](Slot& slot) {
      if (slot.storage == Slot::kConstant || slot.storage == Slot::kFeed)
        return;
      const FrameId home = schedule_.steps[slot.lifetime.written].scope;
      StepId until = user;
      while (!p_.frames.Within(home, schedule_.steps[until].scope)) {
        until = schedule_.loops.at(schedule_.steps[until].scope).end;
      }
      slot.lifetime.live_until.push_back(until);
    });
  }

  void FindLifetimes() {
    for (StepId id = 1; id < schedule_.steps.size(); ++id) {
      const Step& step = schedule_.steps[id];
      const Node& node = graph_[step.node];
      if (step.kind == Step::kLoopBegin) {
        for (const Move move : plan_.loops[step.loop].entering) {
          Use(move.from, id);
          Use(move.to, schedule_.loops.at(step.loop).end);
        }
      } else if (step.kind == Step::kLoopBack) {
        for (const Move move : plan_.loops[step.loop].continuing)
          Use(move.from, id);
      } else if (node.op == &ops::kSwitch) {
        Use(Read(node.inputs[1]), id);
      } else if (step.kind == Step::kSend || node.op == &ops::kMerge ||
                 p_.work[step.node].kind != Work::kNone) {
        for (const Output from : node.inputs) Use(Read(from), id);
      }
    }
    if (schedule_.frame == kRootFrame) {
      for (const NamedOutput& fetch : graph_.fetches) {
        ForSlotAndBytes(Read(fetch.output), [](Slot& slot) {
          slot.lifetime.outlasts_steps = true;
        });
      }
    }
    // The writer counts as a user: an eager Merge need not follow it.
    for (Slot& slot : slots_) {
      StepSet& users = slot.lifetime.live_until;
      users.push_back(slot.lifetime.written);
      users = order_.LiveUntil(std::move(users));
    }
  }

  // Slots are in the order of their writers.
  void AssignBuffers() {
    std::vector<SlotId> last_written;
    for (SlotId id = 0; id < slots_.size(); ++id) {
      Slot& slot = slots_[id];
      if (slot.storage != Slot::kArena) continue;
      slot.buffer =
          slot.root != id ? slots_[slot.root].buffer : OverwrittenBuffer(slot);
      if (slot.buffer < 0) {
        slot.buffer = static_cast<int>(plan_.buffers.size());
        plan_.buffers.push_back({BytesOf(*slot.info), slot.lifetime});
      } else if (slot.root == id) {
        Lifetime& lifetime = plan_.buffers[slot.buffer].lifetime;
        lifetime.live_until = slot.lifetime.live_until;
        lifetime.outlasts_steps = slot.lifetime.outlasts_steps;
      }
      last_written.resize(plan_.buffers.size());
      if (slot.root == id) last_written[slot.buffer] = id;
    }
    for (const SlotId id : last_written) slots_[id].ends_buffer = true;
  }

  // The buffer of an input that the kernel may overwrite, and that nothing
  // reads afterwards or meanwhile; or -1.
  int OverwrittenBuffer(const Slot& result) const {
    const Node& node = graph_[result.output.node];
    const uint32_t mask = p_.work[result.output.node].kernel.in_place;
    if (result.output.port != 0) return -1;
    const auto input = [&](int i) -> const Slot& {
      return slots_[plan_.SlotOf(graph_, node.inputs[i])];
    };
    const auto lines_up = [&](int i) {
      return InMask(mask, i) && input(i).storage == Slot::kArena &&
             input(i).info->size() == result.info->size() &&
             BytesOf(*input(i).info) == BytesOf(*result.info) &&
             plan_.buffers[input(i).buffer].bytes == BytesOf(*result.info);
    };
    for (int i = 0; mask != 0 && i < std::min<size_t>(node.inputs.size(), 8);
         ++i) {
      if (!lines_up(i)) continue;
      const int buffer = input(i).buffer;
      const Lifetime& lifetime = plan_.buffers[buffer].lifetime;
      bool free = !lifetime.outlasts_steps &&
                  lifetime.live_until == StepSet{result.lifetime.written};
      for (int j = 0; free && j < node.inputs.size(); ++j) {
        free = slots_[input(j).root].buffer != buffer || lines_up(j);
      }
      if (free) return buffer;
    }
    return -1;
  }

  const PreparedGraph& p_;
  const Graph& graph_;
  const Schedule& schedule_;
  const HappensBefore order_;
  MemoryPlan plan_;
  std::vector<Slot>& slots_;
};

}  // namespace

SlotId MemoryPlan::SlotOf(const Graph& graph, Output output) const {
  if (const Tensor* value = graph.value(output)) return constants.at(value);
  const auto found = passed_on.find(output.node);
  return found != passed_on.end() ? found->second
                                  : written.at(output.node) + output.port;
}

MemoryPlan PlanMemory(const PreparedGraph& prepared, const Schedule& schedule) {
  return MemoryPlanner(prepared, schedule).Run();
}

}  // namespace sluice
