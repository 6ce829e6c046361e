#include "scheduler/plan/build_view.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "graph/core_ops.h"

namespace sluice {
namespace {

// How much work may pass between two looks at the clock.
constexpr double kPollIntervalNs = 50'000;
constexpr double kItemNs = 2;
constexpr double kSizedItemNs = 200;
// A guard repeats the actions of all that it skips, so their nesting is
// bounded.
constexpr size_t kDeepestGuards = 8;

struct Draft {
  size_t Size() const {
    const size_t bytes = sizeof item + operands.size() * sizeof(uint32_t) +
                         actions.size() * sizeof(Action);
    return (bytes + alignof(NodeItem) - 1) / alignof(NodeItem) *
           alignof(NodeItem);
  }

  NodeItem item;
  std::vector<uint32_t> operands;
  std::vector<Action> actions;
  size_t jump_to = 0;                   // a draft
  std::optional<uint32_t> instruction;  // if a program could do its work
};

std::optional<uint32_t> InstructionFor(const Graph& graph, const Node& node) {
  const TensorInfo& output = node.outputs[0];
  if (node.inputs.size() != 2 || output.dtype != DType::kFloat32 ||
      output.size() > simd::kMaxProgramLength) {
    return std::nullopt;
  }
  // A direct kernel's input is either whole or one element.
  const auto repeats = [&](int i) {
    return graph.info(node.inputs[i]).size() != output.size();
  };
  return simd::InstructionFor(*node.op, repeats(0), repeats(1));
}

// Puts a kProgram before each run of items that one can stand for. They stay,
// so a jump may still land among them. Returns each draft's new position.
std::vector<size_t> AddPrograms(std::vector<Draft>& drafts) {
  constexpr size_t kShortest = 3;
  const auto fits = [](const Draft& draft) {
    return draft.instruction && draft.actions.empty() && draft.item.bits == 0;
  };
  std::vector<Draft> all;
  std::vector<size_t> positions;
  for (size_t begin = 0, end = 0; begin < drafts.size(); begin = end) {
    const NodeItem first = drafts[begin].item;
    Draft program{{.opcode = NodeItem::kProgram, .index = first.index}};
    for (; end < drafts.size() && fits(drafts[end]) &&
           drafts[end].item.direct_n == first.direct_n;
         ++end) {
      program.operands.push_back(*drafts[end].instruction);
    }
    end = std::max(end, begin + 1);
    positions.push_back(all.size());
    if (end - begin >= kShortest) {
      program.item.direct_n = first.direct_n;
      program.item.program = simd::FindProgram(first.direct_n);
      program.jump_to = end;
      all.push_back(std::move(program));
    }
    for (size_t i = begin; i < end; ++i) {
      if (i > begin) positions.push_back(all.size());
      all.push_back(std::move(drafts[i]));
    }
  }
  for (Draft& draft : all) draft.jump_to = positions[draft.jump_to];
  drafts = std::move(all);
  return positions;
}

// The part of a strand being written that lies in one frame.
struct Scope {
  struct Guard {
    Predicate live;
    size_t draft;
  };

  Predicate given = kAlways;  // holds whenever these items run
  size_t first_draft = 0;
  double cost_ns = 0;
  std::vector<Guard> guards;  // open ones, each implying the one before
  absl::flat_hash_set<Predicate> computed;
};

// The invariant: once a step has run or been skipped, the flags of its outputs
// are valid.
class ViewBuilder {
 public:
  ViewBuilder(const PreparedGraph& prepared, const Schedule& schedule,
              const MemoryPlan& memory, Crossings& crossings)
      : p_(prepared),
        graph_(prepared.graph),
        deadness_(prepared.deadness),
        schedule_(schedule),
        memory_(memory),
        crossings_(crossings),
        actions_(schedule.steps.size()),
        scopes_(1) {}

  GraphView Run() && {
    view_.strands.resize(schedule_.strands.size());
    view_.counters.resize(schedule_.strands.size());
    AddFetches();
    AddReleases();
    for (uint32_t strand = 0; strand < view_.strands.size(); ++strand)
      AddSignals(strand);
    std::vector<size_t> heads;
    for (uint32_t strand = 0; strand < view_.strands.size(); ++strand) {
      heads.push_back(drafts_.size());
      WriteStrand(strand);
    }
    const std::vector<size_t> positions = AddPrograms(drafts_);
    for (size_t& head : heads) head = positions[head];
    LayOut(heads);
    return std::move(view_);
  }

 private:
  FlagId Flag(Predicate live) {
    if (deadness_.predicates.Implies(scopes_.back().given, live))
      return kAlwaysFlag;
    if (live == kNever) return kNeverFlag;
    const auto [found, added] = flags_.try_emplace(live, view_.num_flags);
    if (added) ++view_.num_flags;
    return found->second;
  }
  FlagId Flag(Output output) { return Flag(deadness_.Of(output)); }
  SlotId SlotOf(Output output) const { return memory_.SlotOf(graph_, output); }

  uint32_t NewCounter(size_t initial) {
    view_.counters.push_back(static_cast<int32_t>(initial));
    return view_.counters.size() - 1;
  }

  void AddFetches() {
    if (schedule_.frame != kRootFrame) return;
    for (uint32_t i = 0; i < graph_.fetches.size(); ++i) {
      const Output output = graph_.fetches[i].output;
      actions_[schedule_.ReadyAt(output.node)].push_back(
          {.kind = Action::kFetch, .target = i, .flag = Flag(output)});
    }
  }

  void AddReleases() {
    for (SlotId id = 0; id < memory_.slots.size(); ++id) {
      const Slot& slot = memory_.slots[id];
      const Lifetime& life = slot.lifetime;
      Action release{Action::kRelease, id};
      if (life.outlasts_steps ||
          (slot.storage != Slot::kCounted && !Poisons(slot)))
        continue;
      if (slot.storage == Slot::kArena) release.flag = PoisonFlag(life);
      if (life.live_until.size() > 1)
        release.counter = NewCounter(life.live_until.size());
      for (const StepId last : life.live_until)
        actions_[last].push_back(release);
    }
  }

  // Only the last tensor in a buffer, and only where its writer's flag is
  // valid.
  bool Poisons(const Slot& slot) const {
    const Lifetime& life = slot.lifetime;
    return p_.options.poison && slot.ends_buffer &&
           std::ranges::all_of(life.live_until, [&](StepId last) {
             return schedule_.steps[last].scope ==
                    schedule_.steps[life.written].scope;
           });
  }

  FlagId PoisonFlag(const Lifetime& life) {
    const FrameId scope = schedule_.steps[life.written].scope;
    scopes_.push_back({.given = scope == schedule_.frame
                                    ? kAlways
                                    : deadness_.loops[scope].iterating});
    const FlagId flag = Flag(life.live);
    scopes_.pop_back();
    return flag;
  }

  void AddSignals(uint32_t index) {
    const Strand& strand = schedule_.strands[index];
    view_.counters[index] = static_cast<int32_t>(strand.waits.size());
    for (const StepId before : strand.waits)
      actions_[before].push_back({Action::kSignal, index});
    if (strand.waits_for_any.empty()) return;

    const NodeId merge = schedule_.steps[strand.steps.front()].node;
    const Edges& inputs = graph_[merge].inputs;
    const bool loops = IsLoopMerge(graph_, merge);
    ++view_.counters[index];
    view_.strands[index].choice = NewCounter(GraphView::kUndecided);
    NewCounter(inputs.size());
    for (uint32_t i = 0; i < inputs.size(); ++i) {
      const bool first = loops && graph_[inputs[i].node].op == &ops::kEnter;
      actions_[strand.waits_for_any[i]].push_back(
          {first ? Action::kOfferFirst : Action::kOffer, index, i,
           Flag(inputs[i])});
    }
  }

  void WriteStrand(uint32_t index) {
    const std::vector<StepId>& steps = schedule_.strands[index].steps;
    scopes_.assign(1, {});
    unpolled_ns_ = 0;
    std::vector<double> remaining_ns(steps.size() + 1);
    for (size_t i = steps.size(); i-- > 0;) {
      remaining_ns[i] = remaining_ns[i + 1] + schedule_.steps[steps[i]].cost_ns;
    }
    view_.strands[index].heavy = remaining_ns[0] >= p_.options.grain_ns;
    for (size_t i = 0; i < steps.size(); ++i) {
      const size_t before = drafts_.size();
      const Step& step = schedule_.steps[steps[i]];
      WriteStep(step);
      const bool hands_off =
          i + 1 < steps.size() && remaining_ns[i + 1] >= p_.options.grain_ns;
      AttachActions(steps[i], before, hands_off);
      if (step.kind == Step::kLoopBegin) {
        scopes_.push_back(
            {deadness_.loops[step.loop].iterating, drafts_.size()});
      }
    }
    CloseGuards(0);
    Write(NodeItem::kEndOfStrand, kNoNode);
  }

  void WriteStep(const Step& step) {
    switch (step.kind) {
      case Step::kEntry:
        return;
      case Step::kReceive:
        return Receive(step);
      case Step::kSend:
        CloseGuards(0);
        Compute(step.live, step.node);
        Write(NodeItem::kSend, step.node,
              {memory_.OperandSlot(p_, step.node, 0)})
            .flag = Flag(step.live);
        drafts_.back().item.bits |= NodeItem::kPolls;
        return;
      case Step::kLoopBegin:
        return BeginLoop(step);
      case Step::kLoopBack:
        return LoopBack(step);
      case Step::kLoopEnd:
        CloseGuards(0);
        scopes_.pop_back();
        return;
      case Step::kEagerMerge:
      case Step::kNode:
        return WriteNode(step);
    }
  }

  void WriteNode(const Step& step) {
    const Node& node = graph_[step.node];
    LeaveGuardsFor(step.live);
    if (node.op == &ops::kMerge) return WriteMerge(step);
    Compute(step.live, step.node);
    if (node.op == &ops::kSwitch) {
      const auto [if_false, if_true] = deadness_.nodes[step.node].outputs;
      if (IsComputed(if_false) && IsComputed(if_true)) return;
      Guard(step.live);
      Write(NodeItem::kBranch, step.node,
            {SlotOf(node.inputs[1]), Computes(if_false), Computes(if_true)});
    } else if (p_.work[step.node].runs()) {
      WriteKernel(step);
    }
  }

  void WriteKernel(const Step& step) {
    const Node& node = graph_[step.node];
    const Work& work = p_.work[step.node];
    const SlotId output = memory_.written.at(step.node);
    const auto prebound = [&](SlotId id) {
      return memory_.slots[id].prebound();
    };
    std::vector<uint32_t> inputs;
    for (int i = 0; i < node.inputs.size(); ++i) {
      inputs.push_back(memory_.OperandSlot(p_, step.node, i));
    }
    const Kernel& kernel = p_.KindOf(step.node).nominal.kernel;
    const bool fixed = work.time == Work::kFixed;
    bool bound = work.time != Work::kLate;
    for (SlotId port = 0; port < node.outputs.size(); ++port)
      bound &= prebound(output + port);
    if (bound && (!work.view_offsets.empty() ||
                  (fixed && !kernel.direct && !kernel.run))) {
      return;
    }

    Guard(step.live);
    if (bound && fixed && kernel.direct && kernel.direct_n <= UINT32_MAX &&
        std::ranges::all_of(inputs, prebound)) {
      NodeItem& item = Write(NodeItem::kDirect, step.node);
      item.direct = kernel.direct;
      item.direct_n = kernel.direct_n;
      item.index = view_.bound.size();
      view_.bound.insert(view_.bound.end(),
                         {inputs[0], inputs[inputs.size() > 1], output});
      drafts_.back().instruction = InstructionFor(graph_, node);
    } else if (work.time == Work::kLate) {
      NodeItem& item =
          Write(NodeItem::kLateKernel, step.node, std::move(inputs));
      const auto spent = memory_.spent.find(step.node);
      item.spent = spent == memory_.spent.end() ? 0 : spent->second;
      item.output = output;
      item.index = view_.num_late_kernels++;
    } else {
      const auto opcode = !bound || (fixed && kernel.direct)
                              ? NodeItem::kUnboundKernel
                          : fixed ? NodeItem::kKernel
                                  : NodeItem::kSizedKernel;
      NodeItem& item = Write(opcode, step.node, std::move(inputs));
      item.kernel = &kernel;
      item.output = output;
      item.index = work.kind;
    }
    // A sized kernel of any length polls by itself.
    const double cost_ns = fixed ? work.cost_ns : kSizedItemNs;
    scopes_.back().cost_ns += cost_ns;
    unpolled_ns_ += cost_ns;
    // The planner cannot know what a kernel takes if data decides its sizes.
    if (unpolled_ns_ >= kPollIntervalNs || (!fixed && !bound) ||
        !std::ranges::all_of(node.outputs, &TensorInfo::is_sized)) {
      drafts_.back().item.bits |= NodeItem::kPolls;
      unpolled_ns_ = 0;
    }
  }

  void WriteMerge(const Step& step) {
    std::vector<uint32_t> operands;
    for (const Output from : graph_[step.node].inputs) {
      operands.insert(operands.end(), {SlotOf(from), Flag(from)});
    }
    const bool eager = step.kind == Step::kEagerMerge;
    const FlagId flag = Computes(step.live);
    NodeItem& item = Write(eager ? NodeItem::kEagerMerge : NodeItem::kMerge,
                           step.node, std::move(operands));
    item.flag = flag;
    item.output = memory_.written.at(step.node);
    item.index = view_.strands[step.strand].choice;
    item.merged_bytes = BytesToCopy(item.output);
    const Lifetime& index = memory_.slots[item.output + 1].lifetime;
    item.wants_index =
        index.outlasts_steps || index.live_until != StepSet{index.written};
  }

  void Receive(const Step& step) {
    const Node& node = graph_[step.node];
    const Crossing::Kind kind =
        node.op == &ops::kExit                      ? Crossing::kExit
        : node.op == &ops::kNextIteration           ? Crossing::kNextIteration
        : node.attrs.As<ops::EnterAttrs>().constant ? Crossing::kInvariant
                                                    : Crossing::kVariable;
    crossings_[step.node] = {kind, step.loop, memory_.written.at(step.node),
                             Computes(step.live),
                             static_cast<uint32_t>(step.strand)};
  }

  void BeginLoop(const Step& step) {
    for (const NodeId enter : p_.frames[step.loop].enters) {
      const Predicate live = deadness_.nodes[enter].runs;
      if (live == step.live || !deadness_.predicates.Implies(step.live, live)) {
        LeaveGuardsFor(live);
        Compute(live, enter);
      }
    }
    LeaveGuardsFor(step.live);
    Guard(step.live);
    const uint32_t index = view_.loops.size();
    view_.loops[step.loop] = index;
    Write(NodeItem::kLoopBegin, step.node,
          Assignments(memory_.loops.at(step.loop).entering))
        .index = index;
  }

  void LoopBack(const Step& step) {
    LeaveGuardsFor(step.live);
    Compute(step.live, p_.frames[step.loop].next_iterations.front());
    Guard(step.live);
    const Scope& scope = scopes_.back();
    const double pass_ns =
        scope.cost_ns +
        kItemNs * static_cast<double>(drafts_.size() + 1 - scope.first_draft);
    NodeItem& item = Write(NodeItem::kLoopBack, step.node,
                           Assignments(memory_.loops.at(step.loop).continuing));
    item.index = view_.loops.at(step.loop);
    item.trips_per_poll =
        std::bit_floor(static_cast<uint32_t>(1 + kPollIntervalNs / pass_ns)) -
        1;
    drafts_.back().jump_to = scope.first_draft;
  }

  uint32_t BytesToCopy(SlotId to) const {
    const Slot& slot = memory_.slots[to];
    if (slot.storage != Slot::kArena) return NodeItem::kByReference;
    return slot.info->is_static()
               ? slot.info->size() * DTypeSize(slot.info->dtype)
               : NodeItem::kAsBound;
  }

  std::vector<uint32_t> Assignments(const std::vector<Move>& moves) const {
    std::vector<uint32_t> operands;
    for (const Move move : moves) {
      operands.insert(operands.end(),
                      {move.from, move.to, BytesToCopy(move.to)});
    }
    return operands;
  }

  // The actions go on the step's last item, and on each guard that can skip it.
  void AttachActions(StepId id, size_t first_draft, bool hands_off) {
    const std::vector<Action>& actions = actions_[id];
    if (actions.empty()) return;
    if (drafts_.size() == first_draft)
      Write(NodeItem::kNothing, schedule_.steps[id].node);
    const auto attach = [&](Draft& draft) {
      draft.actions.insert(draft.actions.end(), actions.begin(), actions.end());
      if (hands_off) draft.item.bits |= NodeItem::kHandsOff;
    };
    attach(drafts_.back());
    for (const Scope::Guard& guard : scopes_.back().guards)
      attach(drafts_[guard.draft]);
  }

  bool IsComputed(Predicate live) {
    return Flag(live) <= kNeverFlag ||
           std::ranges::any_of(scopes_, [&](const Scope& scope) {
             return scope.computed.contains(live);
           });
  }

  // Notes that the next item sets this flag.
  FlagId Computes(Predicate live) {
    const FlagId flag = Flag(live);
    if (IsComputed(live)) return flag;
    scopes_.back().computed.insert(live);
    for (const Scope::Guard& guard : scopes_.back().guards) {
      drafts_[guard.draft].actions.push_back({Action::kKill, flag});
    }
    return flag;
  }

  // Makes the flag of `live`, the conjunction of the node's inputs, valid.
  void Compute(Predicate live, NodeId node) {
    if (IsComputed(live)) return;
    std::vector<uint32_t> flags;
    ForEachPredecessor(graph_[node],
                       [&](Output from) { flags.push_back(Flag(from)); });
    if (std::ranges::count(flags, Flag(live)) > 0) {
      scopes_.back().computed.insert(live);
    } else {
      const FlagId flag = Computes(live);
      Write(NodeItem::kConjoin, node, std::move(flags)).flag = flag;
    }
  }

  void LeaveGuardsFor(Predicate live) {
    const std::vector<Scope::Guard>& guards = scopes_.back().guards;
    size_t kept = guards.size();
    while (kept > 0 &&
           !deadness_.predicates.Implies(live, guards[kept - 1].live))
      --kept;
    CloseGuards(kept);
  }

  void CloseGuards(size_t kept) {
    std::vector<Scope::Guard>& guards = scopes_.back().guards;
    for (; guards.size() > kept; guards.pop_back()) {
      drafts_[guards.back().draft].jump_to = drafts_.size();
    }
  }

  // Makes sure that the next item runs only if `live` holds.
  void Guard(Predicate live) {
    std::vector<Scope::Guard>& guards = scopes_.back().guards;
    if (Flag(live) == kAlwaysFlag ||
        (!guards.empty() && guards.back().live == live))
      return;
    CloseGuards(kDeepestGuards - 1);
    guards.push_back({live, drafts_.size()});
    Write(NodeItem::kGuard, kNoNode).flag = Flag(live);
  }

  NodeItem& Write(NodeItem::Opcode opcode, NodeId node,
                  std::vector<uint32_t> operands = {}) {
    drafts_.push_back({{.opcode = opcode, .node = node}, std::move(operands)});
    return drafts_.back().item;
  }

  void LayOut(const std::vector<size_t>& heads) {
    std::vector<size_t> offsets{0};
    for (const Draft& draft : drafts_)
      offsets.push_back(offsets.back() + draft.Size());
    view_.items = std::make_unique<std::byte[]>(offsets.back());
    for (size_t i = 0; i < drafts_.size(); ++i) {
      const Draft& draft = drafts_[i];
      auto* item = new (&view_.items[offsets[i]]) NodeItem(draft.item);
      item->size = draft.Size();
      item->num_operands = draft.operands.size();
      item->num_actions = draft.actions.size();
      if (!draft.actions.empty()) item->bits |= NodeItem::kHasActions;
      if (item->opcode == NodeItem::kProgram ||
          item->opcode == NodeItem::kGuard ||
          item->opcode == NodeItem::kLoopBack) {
        item->jump = static_cast<int32_t>(offsets[draft.jump_to] - offsets[i]);
      }
      uint32_t* end =
          std::uninitialized_copy(draft.operands.begin(), draft.operands.end(),
                                  reinterpret_cast<uint32_t*>(item + 1));
      std::uninitialized_copy(draft.actions.begin(), draft.actions.end(),
                              reinterpret_cast<Action*>(end));
    }
    for (size_t strand = 0; strand < heads.size(); ++strand) {
      view_.strands[strand].first_item = offsets[heads[strand]];
    }
  }

  const PreparedGraph& p_;
  const Graph& graph_;
  const Deadness& deadness_;
  const Schedule& schedule_;
  const MemoryPlan& memory_;
  Crossings& crossings_;
  GraphView view_;
  std::vector<std::vector<Action>> actions_;  // by step
  absl::flat_hash_map<Predicate, FlagId> flags_;
  std::vector<Draft> drafts_;
  std::vector<Scope> scopes_;
  double unpolled_ns_ = 0;
};

}  // namespace

GraphView BuildGraphView(const PreparedGraph& prepared,
                         const Schedule& schedule, const MemoryPlan& memory,
                         Crossings& crossings) {
  return ViewBuilder(prepared, schedule, memory, crossings).Run();
}

}  // namespace sluice
