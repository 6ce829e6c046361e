#include "scheduler/plan/memory_plan.h"

#include <algorithm>
#include <utility>

#include "graph/core_ops.h"

namespace sluice {
namespace {

// A Merge or loop variable up to this size is copied into a place of its own,
// so that its readers can be bound ahead of time. A larger one is passed by
// reference, and then its sources come from the pool.
constexpr int64_t kLargestCopiedBytes = 16 << 10;
// An arena is allocated whole, whether or not every branch is taken.
constexpr int64_t kLargestPlannedBytes = int64_t{1} << 30;
constexpr int64_t kLargestConditionalBytes = 64 << 20;

Dim BytesOf(const TensorInfo& info) {
  return info.count() * static_cast<int64_t>(DTypeSize(info.dtype));
}

// Of a size that varies, only the nominal one is weighed against `largest`.
bool FitsArena(const TensorInfo& info, int64_t largest) {
  if (!info.is_sized() || !IsPlain(info.dtype)) return false;
  const Dim bytes = BytesOf(info);
  return bytes.is_sized() && bytes.nominal() <= largest &&
         !Exceeds(bytes, kLargestPlannedBytes);
}

// What tells one constant from another.
const void* IdentityOf(const TensorInfo& constant) {
  if (constant.weight) return constant.weight.get();
  if (constant.value) return constant.value.get();
  return constant.integers.get();
}

// Null unless input i is passed as a handle. A crossing sends one, since those
// who read a constant never look at what arrives.
const Weight* HandledWeight(const PreparedGraph& p, NodeId id, int i) {
  const Node& node = p.graph[id];
  if (ops::IsControlFlow(*node.op) && node.op != &ops::kMerge) {
    return p.graph.info(node.inputs[i]).weight.get();
  }
  return p.work[id].weights.empty() ? nullptr : p.work[id].weights[i].get();
}

class MemoryPlanner {
 public:
  MemoryPlanner(PreparedGraph& prepared, const Schedule& schedule)
      : p_(prepared),
        graph_(prepared.graph),
        schedule_(schedule),
        order_(schedule.strands),
        slots_(plan_.slots) {}

  absl::StatusOr<MemoryPlan> Run() && {
    for (const NodeId id : schedule_.nodes) AddSlots(id);
    for (const Step& step : schedule_.steps) {
      if (step.kind == Step::kLoopBegin) AddMoves(step.loop);
    }
    KeepReferencedBytesOutOfArena();
    FindLifetimes();
    AssignBuffers();
    FindSpentInputs();
    LayOut();
    for (Slot& slot : slots_) {
      if (slot.storage == Slot::kConstant && slot.constant.data() == nullptr &&
          !slot.info->integers) {
        ASSIGN_OR_RETURN(slot.constant, ElementsOf(*slot.info));
      }
    }
    return std::move(plan_);
  }

 private:
  SlotId Read(Output output) {
    const TensorInfo& info = graph_.info(output);
    if (info.is_constant() && !plan_.constants.contains(IdentityOf(info))) {
      const SlotId id = NewSlot(output, Slot::kConstant, 0);
      plan_.constants[IdentityOf(info)] = id;
      if (info.integers) slots_[id].type = p_.table.AddType(info);
    }
    return plan_.SlotOf(graph_, output);
  }

  SlotId ReadOperand(NodeId node, int i) {
    const Weight* weight = HandledWeight(p_, node, i);
    if (weight == nullptr) return Read(graph_[node].inputs[i]);
    if (!plan_.handles.contains(weight)) {
      const SlotId id = NewSlot(graph_[node].inputs[i], Slot::kConstant, 0);
      plan_.handles[weight] = id;
      slots_[id].constant = HandleOf(*weight);
    }
    return plan_.handles[weight];
  }

  SlotId NewSlot(Output output, Slot::Storage storage, StepId written) {
    const auto id = static_cast<SlotId>(slots_.size());
    slots_.push_back({.storage = storage,
                      .output = output,
                      .info = &graph_.info(output),
                      .type = p_.table.AddType(graph_.info(output).Type()),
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
    } else if (p_.work[id].runs()) {
      AddKernelSlots(id, step);
    } else if (ops::IsStructural(*node.op) && !node.inputs.empty() &&
               !graph_.info(node.inputs[0]).is_constant()) {
      plan_.passed_on[id] = Read(node.inputs[0]);
    }
  }

  void AddKernelSlots(NodeId id, StepId step) {
    const Node& node = graph_[id];
    const Work& work = p_.work[id];
    const int64_t largest = schedule_.steps[step].live == kAlways
                                ? kLargestPlannedBytes
                                : kLargestConditionalBytes;
    const auto fits = [&](const TensorInfo& info) {
      return !node.op->is(Op::kExtends) && FitsArena(info, largest);
    };
    // One that may be a view at some sizes copies, if it has a place to copy
    // to.
    const bool fixed_views = !work.view_offsets.empty();
    const bool views =
        fixed_views ||
        (node.op->is(Op::kMayView) && work.time != Work::kFixed &&
         !(work.time == Work::kSized &&
           std::ranges::all_of(node.outputs, fits)));
    const SlotId whole = views ? Read(node.inputs[0]) : 0;
    plan_.written[id] = static_cast<SlotId>(slots_.size());
    for (int port = 0; port < node.outputs.size(); ++port) {
      const TensorInfo& info = node.outputs[port];
      const bool planned =
          views ? fixed_views && slots_[whole].storage == Slot::kArena
                : fits(info);
      Slot& slot = slots_[NewSlot(
          {id, port}, planned ? Slot::kArena : Slot::kCounted, step)];
      if (views) slot.root = slots_[whole].root;
      if (fixed_views && info.size() != 0) {
        slot.offset_in_buffer = slots_[whole].offset_in_buffer +
                                work.view_offsets[port] * DTypeSize(info.dtype);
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
        referenced.push_back(ReadOperand(step.node, 0));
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
      slot.pooled = slot.storage == Slot::kCounted && work.runs() &&
                    work.view_offsets.empty();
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

  bool ReadsInputs(const Step& step) const {
    return step.kind == Step::kSend ||
           ((step.kind == Step::kNode || step.kind == Step::kEagerMerge) &&
            (graph_[step.node].op == &ops::kMerge ||
             p_.work[step.node].runs()));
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
      } else if (ReadsInputs(step)) {
        for (int i = 0; i < node.inputs.size(); ++i)
          Use(ReadOperand(step.node, i), id);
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
        const Dim bytes = BytesOf(*slot.info);
        plan_.buffers.push_back(
            {static_cast<size_t>(std::max<int64_t>(bytes.nominal(), 0)),
             slot.lifetime, !bytes.is_number()});
        first_written_.push_back(id);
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
  int OverwrittenBuffer(const Slot& result) {
    const Node& node = graph_[result.output.node];
    const uint32_t mask = p_.work[result.output.node].in_place;
    if (result.output.port != 0) return -1;
    const auto input = [&](int i) -> const Slot& {
      return slots_[plan_.OperandSlot(p_, result.output.node, i)];
    };
    const auto lines_up = [&](int i) {
      return InMask(mask, i) && input(i).storage == Slot::kArena &&
             DTypeSize(input(i).info->dtype) == DTypeSize(result.info->dtype) &&
             Coincide(input(i).info->count(), result.info->count()) &&
             Coincide(BytesOf(*slots_[first_written_[input(i).buffer]].info),
                      BytesOf(*result.info));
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
      for (int j = 0; free && j < node.inputs.size(); ++j) {
        if (input(j).buffer == buffer)
          p_.table.NoteOverwrite(p_.work[result.output.node].kind, j);
      }
      if (free) return buffer;
    }
    return -1;
  }

  // Only tensors that none but simple kernels touch, since others may share
  // them.
  void FindSpentInputs() {
    const auto is_simple = [&](NodeId id) {
      const Op& op = *graph_[id].op;
      return p_.work[id].runs() && !op.is(Op::kMayView) &&
             (op.is(Op::kTotal) || op.is(Op::kElementwise));
    };
    std::vector<bool> shared(slots_.size());
    for (const Step& step : schedule_.steps) {
      if (step.kind == Step::kLoopBegin) {
        const MemoryPlan::LoopMoves& moves = plan_.loops[step.loop];
        for (const Move move : moves.entering) shared[move.from] = true;
        for (const Move move : moves.continuing) shared[move.from] = true;
      } else if (ReadsInputs(step) && !is_simple(step.node)) {
        for (int i = 0; i < graph_[step.node].inputs.size(); ++i) {
          shared[plan_.OperandSlot(p_, step.node, i)] = true;
        }
      }
    }
    for (StepId id = 1; id < schedule_.steps.size(); ++id) {
      const NodeId node = schedule_.steps[id].node;
      if (p_.work[node].time != Work::kLate) continue;
      for (int i = 0; i < std::min<size_t>(graph_[node].inputs.size(), 8);
           ++i) {
        const SlotId input = plan_.OperandSlot(p_, node, i);
        const Slot& slot = slots_[input];
        if (slot.pooled && !shared[input] && is_simple(slot.output.node) &&
            !slot.lifetime.outlasts_steps &&
            slot.lifetime.live_until == StepSet{id}) {
          plan_.spent[node] |= InputMask(i);
        }
      }
    }
  }

  void LayOut() {
    const ReallocationGraph reallocation(order_, p_.deadness.predicates);
    plan_.fixed_bytes = LayOutArena(reallocation, plan_.buffers);
    plan_.blocks.resize(FormBlocks(reallocation, plan_.buffers));
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      if (!plan_.buffers[i].varies) continue;
      plan_.blocks[plan_.buffers[i].block].push_back(
          slots_[first_written_[i]].type);
    }
    for (Block& block : plan_.blocks) {
      std::ranges::sort(block);
      block.erase(std::unique(block.begin(), block.end()), block.end());
    }
  }

  PreparedGraph& p_;
  const Graph& graph_;
  const Schedule& schedule_;
  const HappensBefore order_;
  MemoryPlan plan_;
  std::vector<Slot>& slots_;
  std::vector<SlotId> first_written_;  // by buffer
};

}  // namespace

SlotId MemoryPlan::SlotOf(const Graph& graph, Output output) const {
  if (const TensorInfo& info = graph.info(output); info.is_constant()) {
    return constants.at(IdentityOf(info));
  }
  const auto found = passed_on.find(output.node);
  return found != passed_on.end() ? found->second
                                  : written.at(output.node) + output.port;
}

SlotId MemoryPlan::OperandSlot(const PreparedGraph& prepared, NodeId node,
                               int i) const {
  const Weight* weight = HandledWeight(prepared, node, i);
  return weight ? handles.at(weight)
                : SlotOf(prepared.graph, prepared.graph[node].inputs[i]);
}

absl::StatusOr<MemoryPlan> PlanMemory(PreparedGraph& prepared,
                                      const Schedule& schedule) {
  return MemoryPlanner(prepared, schedule).Run();
}

}  // namespace sluice
