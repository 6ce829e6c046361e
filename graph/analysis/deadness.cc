#include "graph/analysis/deadness.h"

#include <algorithm>
#include <utility>

#include "graph/core_ops.h"

namespace sluice {
namespace {

enum class Mode { kOptimistic, kPessimistic };

bool IsVariableEnter(const Node& node) {
  return node.op == &ops::kEnter && !node.attrs.As<ops::EnterAttrs>().constant;
}

class Analyzer {
 public:
  Analyzer(const Graph& graph, const Frames& frames)
      : graph_(graph), frames_(frames) {
    result_.nodes.resize(graph.size());
    result_.loops.resize(frames.size());
  }

  Deadness Run() && {
    for (int at = 0; at < graph_.size();) {
      const NodeId id = frames_.order[at];
      const Frame& frame = frames_[frames_.frame_of[id]];
      if (frame.depth == 0 || frames_.entangled) {
        Visit(id, Mode::kPessimistic);
        ++at;
        continue;
      }
      if (!VisitNest(frame, Mode::kOptimistic))
        VisitNest(frame, Mode::kPessimistic);
      at = frame.end;
    }
    return std::move(result_);
  }

 private:
  // Returns false as soon as the optimistic assumption fails.
  bool VisitNest(const Frame& outermost, Mode mode) {
    for (int at = outermost.begin; at < outermost.end; ++at) {
      const NodeId id = frames_.order[at];
      const FrameId frame = frames_.frame_of[id];
      if (mode == Mode::kPessimistic) result_.loops[frame] = {};
      Visit(id, mode);
      if (mode == Mode::kPessimistic) continue;
      const Frame& loop = frames_[frame];
      if (!IsRegular(id) ||
          (at + 1 == loop.begin + loop.enters.size() && !Assume(frame))) {
        return false;
      }
      for (FrameId f = frame; f != kRootFrame && frames_[f].end == at + 1;
           f = frames_[f].parent) {
        if (!Confirm(f)) return false;
      }
    }
    return true;
  }

  // Whether the node is wired as in a well-formed loop, where a variable's
  // Enter and NextIteration feed one kind of Merge and nothing else.
  bool IsRegular(NodeId id) const {
    const Node& node = graph_[id];
    int enters = 0;
    ForEachPredecessor(node, [&](Output from) {
      enters += IsVariableEnter(graph_[from.node]) ? 1 : 0;
    });
    if (result_.nodes[id].may_be_silent) return false;
    return IsLoopMerge(graph_, id)
               ? enters == 1 && node.inputs.size() == 2 && node.controls.empty()
               : enters == 0;
  }

  // Called once the frame's Enters, which come first, have been visited.
  bool Assume(FrameId frame) {
    std::vector<Predicate> entering;
    for (const NodeId enter : frames_[frame].enters) {
      if (IsVariableEnter(graph_[enter]))
        entering.push_back(result_.nodes[enter].runs);
    }
    if (!AllEqual(entering)) return false;
    Deadness::LoopFacts& loop = result_.loops[frame];
    loop.entered = entering.front();
    loop.iterating = predicates().And(loop.entered, Unknown());
    return true;
  }

  bool Confirm(FrameId frame) {
    Deadness::LoopFacts& loop = result_.loops[frame];
    std::vector<Predicate> continuing;
    for (const NodeId next : frames_[frame].next_iterations) {
      continuing.push_back(result_.nodes[next].runs);
    }
    if (!AllEqual(continuing) || frames_[frame].loop_merges.empty())
      return false;
    loop.continues = continuing.front();
    const auto leaves_last = [&](NodeId exit) {
      const Predicate leaves = result_.nodes[exit].runs;
      return predicates().Exclusive(leaves, loop.continues) &&
             predicates().Or({leaves, loop.continues}) == loop.iterating;
    };
    loop.well_formed = predicates().Implies(loop.continues, loop.iterating) &&
                       std::ranges::all_of(frames_[frame].exits, leaves_last);
    return loop.well_formed;
  }

  static bool AllEqual(const std::vector<Predicate>& list) {
    return !list.empty() &&
           std::ranges::count(list, list.front()) == list.size();
  }

  void Visit(NodeId id, Mode mode) {
    const Node& node = graph_[id];
    const FrameId frame = frames_.frame_of[id];
    const bool optimistic = mode == Mode::kOptimistic;
    Deadness::NodeFacts facts{.may_be_silent =
                                  !optimistic && frame != kRootFrame};
    const bool conjoins =
        node.op != &ops::kMerge && node.op != &ops::kControlTrigger;
    ForEachPredecessor(node, [&](Output from) {
      facts.may_be_silent |= result_.nodes[from.node].may_be_silent;
      if (conjoins) facts.runs = predicates().And(facts.runs, result_.Of(from));
    });
    if (IsLoopMerge(graph_, id)) {
      facts.runs = optimistic ? result_.loops[frame].iterating : Unknown();
    } else if (node.op == &ops::kMerge) {
      std::vector<Predicate> alternatives;
      for (const Output from : node.inputs)
        alternatives.push_back(result_.Of(from));
      facts.runs = predicates().Or(alternatives);
    }

    facts.whole = facts.runs;
    if (node.op == &ops::kExit) {
      facts.whole = optimistic ? result_.loops[frame].entered : Unknown();
    } else if (node.op == &ops::kNextIteration) {
      facts.whole = kAlways;  // A dead one sends nothing.
    }
    facts.outputs = {facts.whole, facts.whole};
    if (node.op == &ops::kSwitch) {
      const Predicates::Atom condition = Condition(node.inputs[1]);
      for (const int side : {0, 1}) {
        facts.outputs[side] =
            predicates().And(facts.runs, predicates().Is(condition, side == 1));
      }
    }
    if (node.op == &ops::kIdentity || node.op == &ops::kSwitch ||
        (node.op == &ops::kEnter && !IsVariableEnter(node))) {
      facts.source = result_.Source(node.inputs[0]);
    }
    result_.nodes[id] = facts;
  }

  Predicates::Atom Condition(Output tensor) {
    const auto [found, added] =
        result_.conditions.try_emplace(result_.Source(tensor));
    if (added) found->second = predicates().NewAtom();
    return found->second;
  }

  Predicate Unknown() { return predicates().Is(predicates().NewAtom(), true); }
  Predicates& predicates() { return result_.predicates; }

  const Graph& graph_;
  const Frames& frames_;
  Deadness result_;
};

}  // namespace

Deadness AnalyzeDeadness(const Graph& graph, const Frames& frames) {
  return Analyzer(graph, frames).Run();
}

}  // namespace sluice
