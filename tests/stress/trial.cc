#include "tests/stress/trial.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "graph/core_ops.h"
#include "graph/passes/prune.h"
#include "graph/weight.h"
#include "runtime/model.h"
#include "tests/stress/dice.h"
#include "tests/stress/gang_trial.h"
#include "tests/stress/judge.h"
#include "tests/stress/meddler.h"
#include "tests/stress/stream_trial.h"
#include "tests/stress/stuck.h"

namespace sluice::stress {
namespace {

// A view may need no kernel.
std::string CompareRuns(const Plan& plan, const Meddler& meddler,
                        const Outcome& outcome) {
  for (NodeId id = 0; id < plan.graph().size(); ++id) {
    const Node& node = plan.graph()[id];
    const Work& work = plan.prepared.work[id];
    if (!work.runs() || !work.view_offsets.empty() ||
        (work.time == Work::kFixed &&
         !plan.prepared.KindOf(id).nominal.kernel.run &&
         !plan.prepared.KindOf(id).nominal.kernel.direct)) {
      continue;
    }
    const NodeId original = OriginalId(plan.graph(), id);
    if (original == kNoNode) continue;
    const int want = outcome.runs[original];
    if (meddler.runs[id] != want) {
      return absl::StrCat("wrong liveness: ", node.Describe(), " ran ",
                          meddler.runs[id].load(), " times, not ", want);
    }
  }
  return {};
}

// One caller's runs of one plan, all on the same Executor, whose shapes come
// and come again in a random order.
class Caller {
 public:
  Caller(const Case& c, const Compiler& compiler,
         std::shared_ptr<const Plan> plan, uint64_t seed)
      : case_(c),
        optimized_(compiler.optimize),
        threaded_(compiler.engine->workers.threads() > 1),
        dice_(seed),
        executor_(std::move(plan), compiler.engine->workers),
        results_(c.graph.fetches.size()) {}

  std::string Run() {
    std::string mismatch;
    for (size_t turn = 0; turn < case_.requests.size() + 1 && mismatch.empty();
         ++turn) {
      const Request& request =
          case_.requests[turn < case_.requests.size() ? turn
                                                      : dice_.Below(turn)];
      if (!executor_.Bind(request.feeds)) continue;
      limit_ = 0;
      mismatch = Call(request, Fault::kNone, true);
      const size_t enough = executor_.held_bytes() + 1;
      if (mismatch.empty())
        mismatch = Call(request, static_cast<Fault>(dice_.Between(1, 6)), true);
      // Had the fault leaked from the pool, the same run would now need more.
      limit_ = threaded_ ? 0 : enough;
      if (mismatch.empty())
        mismatch = Call(request, Fault::kNone, dice_.Percent(50));
      if (dice_.Percent(10)) {
        executor_.ReleaseUnneeded();
        executor_.ReleaseUnneeded();
      }
    }
    return mismatch;
  }

 private:
  std::string Call(const Request& request, Fault fault, bool observed) {
    const int when = dice_.Below(
        1 + (fault == Fault::kPoolFailure ? kernels_ / 4 : kernels_));
    Meddler meddler(executor_.plan(), dice_.Next(), threaded_, fault, when);
    RunControl control = meddler.Control(executor_, dice_);
    if (fault != Fault::kMemoryLimit) control.memory_limit = limit_;
    if (!observed) control.observer = nullptr;
    std::vector<Tensor> feeds;
    for (const Tensor& feed : request.feeds) feeds.push_back(feed.Clone());

    const absl::Status status =
        executor_.Run(feeds, absl::MakeSpan(results_), control);

    if (!std::ranges::equal(feeds, request.feeds, Identical))
      return "overwritten feed: the run changed an input";
    if (fault == Fault::kNone && observed) kernels_ = meddler.kernels;
    if (fault != Fault::kNone && status.code() == CodeOf(fault)) return {};
    // A run may end before it next looks for a cancellation.
    if (status.ok() && meddler.struck() && fault != Fault::kCancellation)
      return absl::StrCat("lost fault: kind ", static_cast<int>(fault));
    return Judge(case_.graph, request, status, results_,
                 [&](const Outcome& outcome) {
                   return observed && !optimized_
                              ? CompareRuns(executor_.plan(), meddler, outcome)
                              : "";
                 });
  }

  const Case& case_;
  const bool optimized_;
  const bool threaded_;
  Dice dice_;
  Executor executor_;
  std::vector<Tensor> results_;
  int kernels_ = 0;
  size_t limit_ = 0;
  const Watched watched_{executor_};
};

std::shared_ptr<Engine::Impl> EngineWith(int threads) {
  // Destroyed at exit, so that the sanitizers see their threads joined.
  static std::map<int, std::shared_ptr<Engine::Impl>> engines;
  std::shared_ptr<Engine::Impl>& engine = engines[threads];
  if (!engine) engine = std::make_shared<Engine::Impl>(threads);
  return engine;
}

std::string RunCallers(const Case& c, const Compiler& compiler,
                       const std::shared_ptr<const Plan>& plan, int callers,
                       uint64_t seed) {
  std::vector<std::string> mismatches(callers);
  const auto call = [&](int i) {
    mismatches[i] = Caller(c, compiler, plan, seed + i).Run();
  };
  std::vector<std::jthread> others;
  for (int i = 1; i < callers; ++i) others.emplace_back(call, i);
  call(0);
  others.clear();
  return *std::ranges::max_element(mismatches);
}

// As an importer would give it, with its large constants as Weights.
Graph AsImported(Graph graph) {
  for (Node& node : graph.nodes) {
    if (node.op != &ops::kLiteral && node.op != &ops::kConst) continue;
    const Tensor& value = node.attrs.As<ops::ConstAttrs>().value;
    if (!IsWeighty(TensorInfo::Constant(value))) continue;
    node.outputs[0] = StoredConstant(value);
    node.attrs.Edit<ops::ConstAttrs>() = ops::ConstAttrs::Of(node.outputs[0]);
  }
  return graph;
}

// Makes plans as a Callable does: one ahead if `ahead`, and then one for each
// request that fails the guards of all before it.
std::string CompileAndRun(const Case& c, Compiler& compiler, bool ahead,
                          int callers, uint64_t seed) {
  Graph graph = AsImported(c.graph);
  Prune(graph);
  std::vector<std::shared_ptr<const Plan>> plans;
  const auto count_for = [&](const Request& request) {
    Sizes sizes;
    return std::ranges::count_if(plans, [&](const auto& plan) {
      return plan->Accepts(request.feeds, sizes);
    });
  };
  const auto is_typed = [&](const NamedOutput& feed) {
    return graph.info(feed.output).ranked &&
           graph.info(feed.output).dtype != DType::kUnknown;
  };
  ahead &= std::ranges::all_of(graph.feeds, is_typed);
  for (const Request& request : c.requests) {
    while (count_for(request) == 0) {
      const bool has_example = !ahead || !plans.empty();
      const auto plan =
          compiler.PlanFor(graph, {},
                           has_example ? absl::MakeConstSpan(request.feeds)
                                       : absl::Span<const Tensor>());
      if (!plan.ok()) return "not planned: " + plan.status().ToString();
      plans.push_back(*plan);
      if (has_example && count_for(request) == 0)
        return "wrong guards: a plan refuses its example";
    }
  }
  for (const Request& request : c.requests) {
    if (count_for(request) > 1)
      return "wrong guards: two plans take one request";
  }
  for (const auto& plan : plans) {
    std::string mismatch = RunCallers(c, compiler, plan, callers, seed);
    if (mismatch.empty() && !c.is_exclusive && (c.is_wide || seed % 8 == 0)) {
      mismatch = TryGang(c, plan, compiler.engine->workers, seed);
    }
    if (!mismatch.empty()) return mismatch;
  }
  if (seed % 3 != 0) return {};
  return TryStreams(c, AsImported(c.graph), compiler, seed);
}

}  // namespace

std::string Try(const Case& c, uint64_t seed) {
  Dice dice(~seed);
  for (const bool optimize : {false, true, dice.Percent(30)}) {
    const int threads = dice.OneOf({1, 1, 1, 2, 2, 4});
    Compiler compiler{EngineWith(threads), optimize};
    PlanOptions& options = compiler.engine->plan_options;
    options.grain_ns = dice.OneOf({kFinestGrain, kFinestGrain, 5.0, 20.0, 100.0,
                                   500.0, kDefaultGrainNs, kSerialGrain});
    options.threads = threads;
    options.poison = dice.Percent(70);
    const bool ahead = dice.Percent(50);
    const int callers =
        dice.Percent(95) || c.is_exclusive ? 1 : dice.OneOf({2, 6});
    const std::string mismatch =
        CompileAndRun(c, compiler, ahead, callers, dice.Next());
    if (!mismatch.empty()) {
      return absl::StrCat(mismatch, "\n  with optimize=", optimize,
                          " grain=", options.grain_ns, " threads=", threads,
                          " callers=", callers, " poison=", options.poison,
                          " ahead=", ahead);
    }
  }
  return {};
}

}  // namespace sluice::stress
