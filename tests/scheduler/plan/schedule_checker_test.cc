// Checks plans of small random graphs from the outside. It works out for itself
// who reads each tensor and which orders the strands allow, and uses neither
// HappensBefore nor Lifetime.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/core_ops.h"
#include "graph/passes/prune.h"
#include "runtime/compiler.h"
#include "scheduler/run/executor.h"
#include "tests/stress/generator.h"
#include "tests/stress/shrink.h"

namespace sluice {
namespace {

constexpr int kGraphs = 150;
constexpr int kMostRecipes = 7;

// For the case's first request, with a symbol for each open dimension.
std::shared_ptr<const Plan> PlanOf(const stress::Case& c, double grain_ns) {
  Graph graph = c.graph;
  Prune(graph);
  Compiler compiler{std::make_shared<Engine::Impl>(1), /*optimize=*/false};
  compiler.engine->plan_options.grain_ns = grain_ns;
  return compiler.PlanFor(std::move(graph), {}, c.requests[0].feeds).value();
}

// The steps that some schedule starts before `stalled` ends. Running a step
// never holds another back, so the schedule that runs all it can covers every
// other, eager Merges included.
std::vector<bool> CanOvertake(const Schedule& schedule, StepId stalled) {
  std::vector<bool> started(schedule.steps.size());
  const auto ended = [&](StepId id) { return started[id] && id != stalled; };
  for (bool more = true; std::exchange(more, false);) {
    for (const Strand& strand : schedule.strands) {
      if (started[strand.steps.front()] ||
          !std::ranges::all_of(strand.waits, ended) ||
          (!strand.waits_for_any.empty() &&
           std::ranges::none_of(strand.waits_for_any, ended))) {
        continue;
      }
      more = true;
      for (const StepId id : strand.steps) {
        started[id] = true;
        if (id == stalled) break;
      }
    }
  }
  return started;
}

class ArenaChecker {
 public:
  ArenaChecker(const Plan& plan, const FramePlan& frame_plan,
               const Binding& binding)
      : binding_(binding),
        p_(plan.prepared),
        graph_(plan.graph()),
        schedule_(frame_plan.schedule),
        memory_(frame_plan.memory) {
    for (StepId id = 0; id < schedule_.steps.size(); ++id)
      overtakers_.push_back(CanOvertake(schedule_, id));
    for (SlotId id = 0; id < memory_.slots.size(); ++id) AddTenant(id);
    for (StepId id = 1; id < schedule_.steps.size(); ++id) AddReads(id);
    for (const NamedOutput& fetch : graph_.fetches) {
      if (schedule_.frame != kRootFrame) break;
      if (Tenant* tenant = TenantOf(fetch.output)) tenant->fetched = true;
    }
  }

  // Describes the faults of the arena, had it these buffers.
  std::string Faults(const std::vector<Buffer>& buffers) {
    std::string faults = escapes_;
    for (const auto& [i, a] : tenants_) {
      const size_t start = Start(buffers[a.slot->buffer]);
      if (start + a.bytes > binding_.arena_bytes(schedule_.frame))
        faults += Name(a) + " is outside the arena\n";
      for (const auto& [j, b] : tenants_) {
        const size_t other = Start(buffers[b.slot->buffer]);
        if (i >= j || start >= other + b.bytes || other >= start + a.bytes)
          continue;
        ++overlaps_;
        if (!IsOverBefore(a, b, start == other) &&
            !IsOverBefore(b, a, start == other) &&
            !p_.deadness.predicates.Exclusive(schedule_.steps[a.writer].live,
                                              schedule_.steps[b.writer].live)) {
          faults += Name(a) + " overlaps " + Name(b) + "\n";
        }
      }
    }
    return faults;
  }

  int overlaps() const { return overlaps_; }

 private:
  // A tensor with bytes of its own in the arena.
  struct Tenant {
    const Slot* slot;
    size_t bytes;
    StepId writer;
    std::set<StepId> users;
    bool fetched = false;
  };

  std::string Name(const Tenant& tenant) const {
    return graph_[tenant.slot->output.node].Describe();
  }

  bool MayBeView(NodeId id) const {
    const Work& work = p_.work[id];
    if (!work.view_offsets.empty()) return true;
    return work.runs() && work.time != Work::kFixed &&
           graph_[id].op->is(Op::kMayView) &&
           memory_.slots[memory_.written.at(id)].root != memory_.written.at(id);
  }

  size_t Start(const Buffer& buffer) const {
    return binding_.OffsetOf(schedule_.frame, buffer.block) + buffer.offset;
  }

  void AddTenant(SlotId id) {
    const Slot& slot = memory_.slots[id];
    const NodeId node = slot.output.node;
    if (slot.storage != Slot::kArena || MayBeView(node) ||
        binding_.blank(slot.type).size() == 0) {
      return;
    }
    StepId writer = schedule_.ReadyAt(node);
    std::set<StepId> users;
    if (IsLoopMerge(graph_, node) && p_.IsInlined(node)) {
      const auto loop = schedule_.loops.at(p_.frames.frame_of[node]);
      const bool spare = id != memory_.written.at(node) + slot.output.port;
      if (spare) writer = loop.back;
      if (slot.output.port == 0) users.insert(loop.back);
    }
    users.insert(writer);
    tenants_[id] = {&slot, binding_.blank(slot.type).bytes(), writer, users};
  }

  // Follows views and nodes that only pass a tensor on. Null if the bytes are
  // not in this arena.
  Tenant* TenantOf(Output output) {
    while (!graph_.info(output).is_constant()) {
      const Node& node = graph_[output.node];
      const bool crosses = node.op == &ops::kEnter || node.op == &ops::kExit ||
                           node.op == &ops::kNextIteration;
      if (node.op == &ops::kIdentity || node.op == &ops::kSwitch ||
          MayBeView(output.node) || (crosses && p_.IsInlined(output.node))) {
        output = node.inputs[0];
        continue;
      }
      const auto found =
          tenants_.find(memory_.written.at(output.node) + output.port);
      return found == tenants_.end() ? nullptr : &found->second;
    }
    return nullptr;
  }

  // An inlined loop reads again on every pass what was written before it.
  void AddRead(Output output, StepId reader) {
    Tenant* tenant = TenantOf(output);
    if (tenant == nullptr) return;
    tenant->users.insert(reader);
    for (const auto& [frame, loop] : schedule_.loops) {
      if (tenant->writer <= loop.begin && loop.begin < reader &&
          reader <= loop.back) {
        tenant->users.insert(loop.back);
      }
    }
  }

  // Each open iteration has its own arena, and hands it on when it ends. So
  // iterations may overlap freely, as long as no reference to one escapes.
  void AddReference(Output output) {
    if (const Tenant* tenant = TenantOf(output))
      escapes_ += Name(*tenant) + " is kept by reference\n";
  }

  void AddAssignment(NodeId merge, Output from, StepId step) {
    AddRead(from, step);
    if (memory_.slots[memory_.written.at(merge)].storage != Slot::kArena)
      AddReference(from);
  }

  void AddReads(StepId id) {
    const Step& step = schedule_.steps[id];
    const Node& node = graph_[step.node];
    if (step.kind == Step::kLoopBegin || step.kind == Step::kLoopBack) {
      for (const NodeId merge : p_.frames[step.loop].loop_merges) {
        for (const Output from : graph_[merge].inputs) {
          if ((graph_[from.node].op == &ops::kEnter) ==
              (step.kind == Step::kLoopBegin)) {
            AddAssignment(merge, from, id);
          }
        }
      }
    } else if (step.kind == Step::kSend) {
      AddReference(node.inputs[0]);
    } else if (node.op == &ops::kMerge) {
      for (const Output from : node.inputs) AddAssignment(step.node, from, id);
    } else if (node.op == &ops::kSwitch) {
      AddRead(node.inputs[1], id);
    } else if (p_.work[step.node].runs()) {
      for (const Output from : node.inputs) AddRead(from, id);
    }
  }

  bool MayOverwrite(const Tenant& result, const Tenant& old) {
    const NodeId id = result.slot->output.node;
    for (int i = 0; i < graph_[id].inputs.size(); ++i) {
      const Output input = graph_[id].inputs[i];
      if (TenantOf(input) == &old &&
          (!InMask(p_.work[id].in_place, i) ||
           binding_.blank(memory_.slots[memory_.SlotOf(graph_, input)].type)
                   .size() != binding_.blank(result.slot->type).size())) {
        return false;
      }
    }
    return p_.work[id].in_place != 0 && result.bytes == old.bytes;
  }

  bool IsOverBefore(const Tenant& a, const Tenant& b, bool same_start) {
    return !a.fetched && std::ranges::all_of(a.users, [&](StepId user) {
      return user == b.writer
                 ? user != a.writer && same_start && MayOverwrite(b, a)
                 : !overtakers_[user][b.writer];
    });
  }

  const Binding& binding_;
  const PreparedGraph& p_;
  const Graph& graph_;
  const Schedule& schedule_;
  const MemoryPlan& memory_;
  std::vector<std::vector<bool>> overtakers_;
  std::map<SlotId, Tenant> tenants_;
  std::string escapes_;
  int overlaps_ = 0;
};

TEST(ScheduleCheckerTest, TensorsThatCanBeLiveTogetherNeverOverlap) {
  int overlaps = 0;
  int early_merges = 0;
  int frames = 0;
  for (int seed = 0; seed < kGraphs; ++seed) {
    const stress::Case c = stress::GenerateCase(seed, kMostRecipes);
    for (const double grain_ns : {kFinestGrain, 5.0, 50.0, kSerialGrain}) {
      const auto plan = PlanOf(c, grain_ns);
      Binding binding(*plan);
      ASSERT_TRUE(binding.Bind(c.requests[0].feeds));
      for (const auto& frame_plan : plan->frame_plans) {
        if (frame_plan == nullptr) continue;
        ArenaChecker checker(*plan, *frame_plan, binding);
        ASSERT_EQ(checker.Faults(frame_plan->memory.buffers), "")
            << "seed " << seed << ", grain " << grain_ns << "\n"
            << Describe(c);
        overlaps += checker.overlaps();
        frames += frame_plan->schedule.frame != kRootFrame ? 1 : 0;
        for (const Strand& strand : frame_plan->schedule.strands)
          early_merges += strand.waits_for_any.size() > 1 ? 1 : 0;
      }
    }
  }
  // There was something to check.
  EXPECT_GT(overlaps, kGraphs);
  EXPECT_GT(early_merges, kGraphs);
  EXPECT_GT(frames, kGraphs / 2);
}

TEST(ScheduleCheckerTest, ObjectsWhenAllBuffersStartAtZero) {
  int objections = 0;
  for (int seed = 0; seed < 20; ++seed) {
    const stress::Case c = stress::GenerateCase(seed);
    const auto plan = PlanOf(c, kFinestGrain);
    Binding binding(*plan);
    ASSERT_TRUE(binding.Bind(c.requests[0].feeds));
    const std::vector<Buffer> piled(plan->root().memory.buffers.size());
    objections +=
        ArenaChecker(*plan, plan->root(), binding).Faults(piled).empty() ? 0
                                                                         : 1;
  }
  EXPECT_GE(objections, 10);
}

// Compares the predicates with one iteration of the reference interpreter.
std::string Contradiction(const Plan& plan,
                          const std::map<NodeId, bool>& iteration) {
  const Deadness& deadness = plan.prepared.deadness;
  std::map<std::pair<Predicate, bool>, NodeId> seen = {
      {{kAlways, true}, kNoNode}, {{kNever, false}, kNoNode}};
  for (NodeId id = 0; id < plan.graph().size(); ++id) {
    const NodeId original = stress::OriginalId(plan.graph(), id);
    if (const auto found = iteration.find(original); found != iteration.end())
      seen.insert({{deadness.nodes[id].runs, found->second}, original});
  }
  for (const auto& [a, first] : seen) {
    for (const auto& [b, second] : seen) {
      if (a.second &&
          (b.second ? deadness.predicates.Exclusive(a.first, b.first)
                    : deadness.predicates.Implies(a.first, b.first))) {
        return absl::StrCat("node ", first, " is live, and node ", second,
                            b.second ? " too" : " is dead");
      }
    }
  }
  return "";
}

TEST(ScheduleCheckerTest, PredicatesHoldInEveryIteration) {
  for (int seed = 0; seed < kGraphs; ++seed) {
    const stress::Case c = stress::GenerateCase(seed);
    const auto plan = PlanOf(c, kSerialGrain);
    for (const stress::Request& request : c.requests) {
      for (const stress::Outcome& outcome : request.outcomes) {
        for (const auto& iteration : outcome.iterations) {
          ASSERT_EQ(Contradiction(*plan, iteration), "")
              << "seed " << seed << "\n"
              << Describe(c);
        }
      }
    }
  }
}

struct KernelLog : Observer {
  absl::Status OnKernel(const Event& event,
                        absl::FunctionRef<absl::Status()> run) override {
    ran.insert(event.node);
    return run();
  }

  std::set<NodeId> ran;
};

TEST(ScheduleCheckerTest, KernelsPredictedDeadOrLiveAreSoInARun) {
  Workers workers(1);
  int dead = 0;
  int live = 0;
  for (int seed = 0; seed < 2 * kGraphs; ++seed) {
    const stress::Case c = stress::GenerateCase(seed);
    const auto plan = PlanOf(c, kFinestGrain);
    KernelLog log;
    std::vector<Tensor> results(c.graph.fetches.size());
    Executor executor(plan, workers);
    ASSERT_TRUE(executor.Bind(c.requests[0].feeds));
    const absl::Status status = executor.Run(
        c.requests[0].feeds, absl::MakeSpan(results), {.observer = &log});
    for (NodeId id = 0; id < plan->graph().size(); ++id) {
      const Deadness::NodeFacts& facts = plan->prepared.deadness.nodes[id];
      if (!plan->prepared.work[id].runs()) continue;
      if (facts.runs == kNever) {
        EXPECT_FALSE(log.ran.contains(id)) << "seed " << seed;
        ++dead;
      } else if (facts.runs == kAlways && !facts.may_be_silent && status.ok() &&
                 plan->graph()[id].op->is(Op::kTotal) &&
                 !plan->graph()[id].op->is(Op::kMayView)) {
        EXPECT_TRUE(log.ran.contains(id)) << "seed " << seed;
        ++live;
      }
    }
  }
  EXPECT_GT(dead, 0);
  EXPECT_GT(live, 0);
}

}  // namespace
}  // namespace sluice
