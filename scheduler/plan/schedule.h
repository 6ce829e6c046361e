// The second stage of planning: one frame's nodes as steps in strands.

#ifndef SCHEDULER_PLAN_SCHEDULE_H_
#define SCHEDULER_PLAN_SCHEDULE_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "scheduler/plan/happens_before.h"
#include "scheduler/plan/prepared_graph.h"

namespace sluice {

struct Step {
  enum Kind {
    kEntry,  // step 0, where feeds and constants become ready
    kNode,
    // A Merge that fires on its first live input instead of waiting for all.
    kEagerMerge,
    // The two halves of an Enter, Exit or NextIteration between iterations.
    kSend,
    kReceive,
    // An inlined loop is kLoopBegin, its steps, kLoopBack and kLoopEnd, with no
    // other step numbered among them.
    kLoopBegin,
    kLoopBack,
    kLoopEnd,
  };

  Kind kind = kEntry;
  NodeId node = kNoNode;
  FrameId loop = kRootFrame;  // of the three loop kinds
  // The frame it runs in: the schedule's own, or one inlined there.
  FrameId scope = kRootFrame;
  Predicate live = kAlways;
  double cost_ns = 0;
  // The steps it depends on. Those inside an inlined loop need none.
  StepSet after;
  int strand = 0;
};

struct Schedule {
  struct LoopSteps {
    StepId begin = 0;
    StepId back = 0;
    StepId end = 0;
  };

  // The step after which the node's outputs and their deadness are known. A
  // node that only passes things on has no step of its own.
  StepId ReadyAt(NodeId node) const {
    const auto found = ready_at.find(node);
    return found == ready_at.end() ? 0 : found->second;
  }

  FrameId frame = kRootFrame;
  std::vector<Step> steps;
  std::vector<Strand> strands;
  // The nodes with outputs here, producers first.
  std::vector<NodeId> nodes;
  absl::flat_hash_map<NodeId, StepId> ready_at;
  absl::flat_hash_map<FrameId, LoopSteps> loops;
};

// Orders the steps of a frame that is not inlined, keeping those with the same
// predicate together so that one test skips them.
Schedule OrderSteps(const PreparedGraph& prepared, FrameId frame);

// A step joins the strand of its latest input, unless it would have to wait
// there: for another strand, or behind a grain of work that it does not need.
// So joining never adds a wait, and strands form no cycle. Past a few for each
// thread, a new strand also waits for an earlier one.
void FormStrands(const PreparedGraph& prepared, Schedule& schedule);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_SCHEDULE_H_
