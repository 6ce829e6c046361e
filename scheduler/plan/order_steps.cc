#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "graph/core_ops.h"
#include "scheduler/plan/schedule.h"

namespace sluice {
namespace {

// A step to be, or a whole inlined loop.
struct Unit {
  Step step;
  Edges inputs;
  absl::InlinedVector<int, 4> consumers;
  int pending = 0;
  bool placed = false;
};

// Hands out the lowest ready unit with the current predicate, or else the
// lowest of all. Loops come last, so that an endless one hides no other error.
class ReadyUnits {
 public:
  explicit ReadyUnits(std::vector<Unit>& units) : units_(units) {}

  void Add(int unit) {
    const Step& step = units_[unit].step;
    const bool loop = step.kind == Step::kLoopBegin;
    all_.emplace(loop, unit);
    if (!loop) by_predicate_[step.live].emplace(false, unit);
  }

  // -1 if there is none.
  int Take(Predicate current) {
    for (Queue* queue : {&by_predicate_[current], &all_}) {
      while (!queue->empty()) {
        const int unit = queue->top().second;
        queue->pop();
        if (!std::exchange(units_[unit].placed, true)) return unit;
      }
    }
    return -1;
  }

 private:
  using Rank = std::pair<bool, int>;
  using Queue = std::priority_queue<Rank, std::vector<Rank>, std::greater<>>;

  std::vector<Unit>& units_;
  Queue all_;
  absl::flat_hash_map<Predicate, Queue> by_predicate_;
};

class Orderer {
 public:
  Orderer(const PreparedGraph& prepared, FrameId frame) : p_(prepared) {
    schedule_.frame = frame;
    schedule_.steps.push_back({.scope = frame});
  }

  Schedule Run() && {
    PlaceScope(schedule_.frame);
    return std::move(schedule_);
  }

 private:
  using UnitOf = absl::flat_hash_map<NodeId, int>;

  void PlaceScope(FrameId scope) {
    std::vector<Unit> units;
    UnitOf unit_of;
    for (const NodeId id : p_.members[scope])
      AddUnits(scope, id, units, unit_of);

    ReadyUnits ready(units);
    for (int unit = 0; unit < units.size(); ++unit) {
      for (const Output from : units[unit].inputs) {
        const auto producer = unit_of.find(from.node);
        if (producer == unit_of.end()) continue;
        units[producer->second].consumers.push_back(unit);
        ++units[unit].pending;
      }
      if (units[unit].pending == 0) ready.Add(unit);
    }
    for (int unit; (unit = ready.Take(schedule_.steps.back().live)) >= 0;) {
      Place(units[unit]);
      for (const int consumer : units[unit].consumers) {
        if (--units[consumer].pending == 0) ready.Add(consumer);
      }
    }
  }

  void AddUnits(FrameId scope, NodeId id, std::vector<Unit>& units,
                UnitOf& unit_of) {
    const Node& node = p_.graph[id];
    const FrameId owner = p_.frames.frame_of[id];
    const Deadness::NodeFacts& facts = p_.deadness.nodes[id];
    const auto add = [&](Step::Kind kind, Predicate live) {
      units.push_back(
          {.step = {kind, id, owner, scope, live, p_.work[id].cost_ns}});
    };
    const auto take_inputs = [&] {
      ForEachPredecessor(
          node, [&](Output from) { units.back().inputs.push_back(from); });
    };
    const auto give_outputs = [&] {
      unit_of[id] = static_cast<int>(units.size()) - 1;
    };
    const bool crosses = node.op == &ops::kEnter || node.op == &ops::kExit ||
                         node.op == &ops::kNextIteration;

    if (p_.inlined[owner] && owner != scope) {
      // A frame's nodes stand together, so the last unit is its loop.
      if (units.empty() || units.back().step.loop != owner) {
        add(Step::kLoopBegin, p_.deadness.loops[owner].entered);
      }
      node.op == &ops::kEnter ? take_inputs() : give_outputs();
    } else if (p_.inlined[owner] && (crosses || IsLoopMerge(p_.graph, id))) {
      // The loop's own three steps do this node's work.
    } else if (crosses) {
      if (p_.frames.InputFrame(p_.graph, id) == scope) {
        add(Step::kSend, facts.runs);
        take_inputs();
      }
      if (p_.frames.OutputFrame(p_.graph, id) == scope) {
        add(Step::kReceive, facts.whole);
        give_outputs();
      }
    } else {
      const bool eager = node.op == &ops::kMerge &&
                         (p_.options.grain_ns == kFinestGrain ||
                          facts.may_be_silent || IsLoopMerge(p_.graph, id));
      add(eager ? Step::kEagerMerge : Step::kNode, facts.runs);
      take_inputs();
      give_outputs();
    }
  }

  void Place(const Unit& unit) {
    Step step = unit.step;
    for (const Output from : unit.inputs) {
      if (const StepId ready = schedule_.ReadyAt(from.node); ready != 0)
        step.after.push_back(ready);
    }
    std::ranges::sort(step.after);
    step.after.erase(std::unique(step.after.begin(), step.after.end()),
                     step.after.end());

    if (step.kind == Step::kLoopBegin) {
      PlaceLoop(std::move(step));
    } else if (step.kind == Step::kSend) {
      Append(std::move(step));
    } else if (step.after.size() <= 1 && OnlyPassesOn(unit)) {
      SetReady(step.node, step.after.empty() ? 0 : step.after.front());
    } else {
      SetReady(unit.step.node, Append(std::move(step)));
    }
  }

  bool OnlyPassesOn(const Unit& unit) const {
    const Op* op = p_.graph[unit.step.node].op;
    const auto as_live = [&](Output from) {
      return p_.deadness.Of(from) == unit.step.live;
    };
    return unit.step.kind == Step::kNode && !p_.work[unit.step.node].runs() &&
           op != &ops::kSwitch && op != &ops::kMerge &&
           (unit.step.live == kAlways ||
            std::ranges::any_of(unit.inputs, as_live));
  }

  void PlaceLoop(Step first) {
    const FrameId frame = first.loop;
    const Frame& loop = p_.frames[frame];
    const Deadness::LoopFacts& facts = p_.deadness.loops[frame];
    const NodeId name = first.node;
    Schedule::LoopSteps steps;
    steps.begin = Append(std::move(first));
    for (const NodeId enter : loop.enters) SetReady(enter, steps.begin);
    for (const NodeId merge : loop.loop_merges) SetReady(merge, steps.begin);
    PlaceScope(frame);
    steps.back = Append({Step::kLoopBack, name, frame, frame, facts.continues});
    steps.end =
        Append({Step::kLoopEnd, name, frame, loop.parent, facts.entered});
    for (const NodeId exit : loop.exits) SetReady(exit, steps.end);
    schedule_.loops[frame] = steps;
  }

  StepId Append(Step step) {
    schedule_.steps.push_back(std::move(step));
    return static_cast<StepId>(schedule_.steps.size()) - 1;
  }

  void SetReady(NodeId node, StepId step) {
    schedule_.nodes.push_back(node);
    schedule_.ready_at[node] = step;
  }

  const PreparedGraph& p_;
  Schedule schedule_;
};

}  // namespace

Schedule OrderSteps(const PreparedGraph& prepared, FrameId frame) {
  return Orderer(prepared, frame).Run();
}

}  // namespace sluice
