#include "tests/stress/trial.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "graph/passes/prune.h"
#include "runtime/model.h"
#include "tests/stress/dice.h"

namespace sluice::stress {
namespace {

constexpr double kTolerance = 1e-4;
// Beyond the tolerance, a result may be off by this many times what noise of a
// few units in the last place does to the reference.
constexpr double kNoise = 1e-6;
constexpr double kNoiseMargin = 20;

constexpr auto kInjectedCode = absl::StatusCode::kDataLoss;
constexpr auto kRelaxed = std::memory_order_relaxed;

enum class Fault {
  kNone,
  kKernelError,
  kBadAlloc,
  kPoolFailure,
  kMemoryLimit,
  kCancellation,
  kDeadline,
};

absl::StatusCode CodeOf(Fault fault) {
  switch (fault) {
    case Fault::kKernelError:
      return kInjectedCode;
    case Fault::kCancellation:
      return absl::StatusCode::kCancelled;
    case Fault::kDeadline:
      return absl::StatusCode::kDeadlineExceeded;
    default:
      return absl::StatusCode::kResourceExhausted;
  }
}

// Counts kernels, delays some, and injects a fault. Its atomics are relaxed, so
// that they hide no race from ThreadSanitizer.
class Meddler : public Observer {
 public:
  Meddler(const Plan& plan, uint64_t seed, bool delays, Fault fault, int when)
      : runs(plan.graph().size()),
        seed_(seed),
        delays_(delays),
        fault_(fault),
        countdown_(when) {}

  absl::Status OnKernel(const Event& event,
                        absl::FunctionRef<absl::Status()> run) override {
    runs[event.node].fetch_add(1, kRelaxed);
    const int count = kernels.fetch_add(1, kRelaxed);
    // Long runs are delayed ever more rarely.
    if (delays_ && Dice(seed_ + count).Below(8 + count) < 2)
      absl::SleepFor(absl::Microseconds(20));
    if (Strikes(Fault::kKernelError)) return {kInjectedCode, "injected"};
    if (Strikes(Fault::kBadAlloc)) throw std::bad_alloc();
    if (Strikes(Fault::kCancellation)) cancelled.store(true, kRelaxed);
    return run();
  }

  absl::Status OnAllocate() override {
    return Strikes(Fault::kPoolFailure)
               ? absl::ResourceExhaustedError("injected")
               : absl::OkStatus();
  }

  bool struck() const { return countdown_.load(kRelaxed) < 0; }

  std::vector<std::atomic<int>> runs;
  std::atomic<int> kernels = 0;
  std::atomic<bool> cancelled = false;

 private:
  bool Strikes(Fault fault) {
    return fault == fault_ && countdown_.fetch_sub(1, kRelaxed) == 0;
  }

  const uint64_t seed_;
  const bool delays_;
  const Fault fault_;
  std::atomic<int> countdown_;
};

double LargestDifference(const Value& a, const Value& b) {
  double largest = 0;
  for (size_t i = 0; a.shape == b.shape && i < a.elements.size(); ++i)
    largest = std::max(largest, std::abs(a.elements[i] - b.elements[i]));
  return largest;
}

std::string CompareResults(const std::vector<Tensor>& results,
                           const Outcome& outcome, const Outcome* noisy) {
  for (size_t i = 0; i < results.size(); ++i) {
    const Value got = ToValue(results[i]);
    const Value& want = *outcome.fetches[i];
    if (got.dtype != want.dtype || got.shape != want.shape) {
      return absl::StrCat("wrong type: fetch ", i, " is ",
                          results[i].TypeString(), ", not ", NameOf(want.dtype),
                          ShapeString(want.shape));
    }
    const double slack =
        noisy && noisy->fetches[i]
            ? kNoiseMargin * LargestDifference(want, *noisy->fetches[i])
            : 0;
    for (size_t j = 0; j < got.elements.size(); ++j) {
      const double x = want.elements[j];
      const double allowed = got.dtype == DType::kFloat32
                                 ? kTolerance * (1 + std::abs(x)) + slack
                                 : 0;
      if (!(std::abs(got.elements[j] - x) <= allowed)) {
        return absl::StrCat("wrong value: element ", j, " of fetch ", i, " is ",
                            got.elements[j], ", not ", x);
      }
    }
  }
  return {};
}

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
    const int want = outcome.runs[OriginalId(node)];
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
    RunControl control{.memory_limit = limit_,
                       .observer = observed ? &meddler : nullptr};
    if (fault == Fault::kCancellation) control.cancelled = &meddler.cancelled;
    if (fault == Fault::kDeadline)
      control.deadline = absl::Now() + absl::Nanoseconds(200 * when);
    if (fault == Fault::kMemoryLimit) {
      control.memory_limit =
          1 + executor_.binding().arena_bytes(kRootFrame) +
          dice_.Next() % (executor_.held_bytes() + 1 -
                          executor_.binding().arena_bytes(kRootFrame));
    }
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
    return Judge(request, status, observed && !optimized_ ? &meddler : nullptr);
  }

  std::string Judge(const Request& request, const absl::Status& status,
                    const Meddler* counted) const {
    const std::vector<Outcome>& outcomes = request.outcomes;
    if (!status.ok()) {
      const bool expected =
          std::ranges::any_of(outcomes, &Outcome::fails) &&
          (absl::IsInvalidArgument(status) || absl::IsOutOfRange(status));
      return expected ? "" : "unexpected error: " + status.ToString();
    }
    std::string mismatch = "missing error: the run should have failed";
    const auto any_matches = [&](const std::vector<Outcome>* noisy) {
      for (size_t i = 0; i < outcomes.size() && !mismatch.empty(); ++i) {
        if (outcomes[i].fails) continue;
        mismatch = CompareResults(results_, outcomes[i],
                                  noisy ? &(*noisy)[i] : nullptr);
        if (mismatch.empty() && counted)
          mismatch = CompareRuns(executor_.plan(), *counted, outcomes[i]);
      }
      return mismatch.empty();
    };
    if (!any_matches(nullptr)) {
      const auto noisy = Interpret(case_.graph, request.feeds, kNoise);
      if (noisy && noisy->size() == outcomes.size()) any_matches(&*noisy);
    }
    return mismatch;
  }

  const Case& case_;
  const bool optimized_;
  const bool threaded_;
  Dice dice_;
  Executor executor_;
  std::vector<Tensor> results_;
  int kernels_ = 0;
  size_t limit_ = 0;
};

std::shared_ptr<Engine::Impl> EngineWith(int threads) {
  static auto& engines = *new std::map<int, std::shared_ptr<Engine::Impl>>;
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

// Makes plans as a Callable does: one ahead if `ahead`, and then one for each
// request that fails the guards of all before it.
std::string CompileAndRun(const Case& c, Compiler& compiler, bool ahead,
                          int callers, uint64_t seed) {
  Graph graph = c.graph;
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
    if (!mismatch.empty()) return mismatch;
  }
  return {};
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
    const int callers = dice.Percent(95) ? 1 : dice.OneOf({2, 6});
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
