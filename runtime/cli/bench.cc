#include <algorithm>
#include <chrono>
#include <functional>
#include <future>
#include <map>
#include <ostream>
#include <vector>

#include "absl/strings/str_format.h"
#include "graph/base/status.h"
#include "runtime/cli/call.h"
#include "runtime/cli/commands.h"
#include "runtime/cli/drawings.h"
#include "runtime/cli/made_up.h"
#include "runtime/cli/text.h"
#include "runtime/server/json_text.h"

namespace sluice::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Percentiles come from each caller's latest runs, this many at most.
constexpr int64_t kMaxSamples = 1 << 20;
constexpr double kWarmUpShare = 0.2;
constexpr double kProfileShare = 0.5;

double Microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

struct Benchmark {
  const Flags& flags;
  const Call& call;
  const Callable& callable;

  absl::Status RunOnce(std::vector<Tensor>& outputs,
                       Trace* trace = nullptr) const {
    RunOptions options = RunOptionsOf(flags);
    options.trace = trace;
    outputs.resize(call.output_names.size());
    return callable.Run(call.inputs, absl::MakeSpan(outputs), options);
  }
};

struct Timings {
  double Percentile(int percent) const {
    return samples_us[(samples_us.size() - 1) * percent / 100];
  }

  std::vector<float> samples_us;
  int64_t runs = 0;
  double elapsed_us = 0;
};

// One reading of the clock ends a run and starts the next.
absl::StatusOr<Timings> TimeCaller(const Benchmark& benchmark, double seconds,
                                   int64_t least_runs) {
  Timings timings;
  std::vector<Tensor> outputs;
  const Clock::time_point start = Clock::now();
  for (Clock::time_point before = start;
       timings.runs < least_runs || timings.elapsed_us < seconds * 1e6;) {
    RETURN_IF_ERROR(benchmark.RunOnce(outputs));
    const Clock::time_point after = Clock::now();
    if (timings.runs < kMaxSamples) timings.samples_us.emplace_back();
    timings.samples_us[timings.runs++ % kMaxSamples] =
        Microseconds(after - before);
    timings.elapsed_us = Microseconds(after - start);
    before = after;
  }
  return timings;
}

// The samples come back sorted.
absl::StatusOr<Timings> TimeCallers(const Benchmark& benchmark, double seconds,
                                    int64_t least_runs) {
  std::vector<std::future<absl::StatusOr<Timings>>> callers;
  for (int i = 0; i < benchmark.flags.callers; ++i) {
    callers.push_back(
        std::async(i == 0 ? std::launch::deferred : std::launch::async,
                   TimeCaller, std::cref(benchmark), seconds, least_runs));
  }
  Timings all;
  for (auto& caller : callers) {
    ASSIGN_OR_RETURN(const Timings one, caller.get());
    all.samples_us.insert(all.samples_us.end(), one.samples_us.begin(),
                          one.samples_us.end());
    all.runs += one.runs;
    all.elapsed_us = std::max(all.elapsed_us, one.elapsed_us);
  }
  std::ranges::sort(all.samples_us);
  return all;
}

// What one op, or one node, takes in an average run.
struct Cost {
  std::string name;
  double calls = 0;
  double us = 0;
};

struct Profile {
  std::vector<Cost> ops;
  std::vector<Cost> nodes;
  Trace last_trace;
};

std::vector<Cost> DearestFirst(const std::map<std::string, Cost>& totals,
                               int64_t runs) {
  std::vector<Cost> costs;
  for (const auto& [name, total] : totals) {
    costs.push_back({name, total.calls / runs, total.us / runs});
  }
  std::ranges::sort(costs, std::greater(), &Cost::us);
  return costs;
}

absl::StatusOr<Profile> ProfileRuns(const Benchmark& benchmark,
                                    double seconds) {
  std::map<std::string, Cost> ops, nodes;
  std::vector<Tensor> outputs;
  Trace trace;
  int64_t runs = 0;
  const Clock::time_point start = Clock::now();
  do {
    trace = Trace();
    RETURN_IF_ERROR(benchmark.RunOnce(outputs, &trace));
    ++runs;
    for (const TraceEvent& event : trace.events) {
      for (Cost* cost :
           {&ops[event.op], &nodes[event.node + " (" + event.op + ")"]}) {
        cost->calls += 1;
        cost->us += event.duration_ns / 1e3;
      }
    }
  } while (Microseconds(Clock::now() - start) < seconds * 1e6);
  return Profile{DearestFirst(ops, runs), DearestFirst(nodes, runs),
                 std::move(trace)};
}

void PrintCosts(const char* heading, absl::Span<const Cost> costs, size_t most,
                std::ostream& out) {
  double total_us = 1e-9;
  for (const Cost& cost : costs) total_us += cost.us;
  out << absl::StrFormat("\n%12s %7s %10s  %s\n", "us per run", "share",
                         "calls", heading);
  for (const Cost& cost : costs.subspan(0, most)) {
    out << absl::StrFormat("%12.2f %6.1f%% %10.0f  %s\n", cost.us,
                           100 * cost.us / total_us, cost.calls,
                           Printable(cost.name));
  }
}

std::string CostJson(const Cost& cost) {
  return absl::StrFormat(R"({"op": %s, "calls": %.1f, "us": %.3f})",
                         JsonString(cost.name), cost.calls, cost.us);
}

absl::Status BlameInputs(const absl::Status& error,
                         const std::string& made_up) {
  if (made_up.empty()) return error;
  return absl::Status(
      error.code(),
      absl::StrCat(
          error.message(),
          "\nThe cause may be an input that was made up, with integers "
          "of 1 and floats in [-1, 1):\n",
          made_up,
          "Choose sizes with --dim NAME=SIZE or --shape INPUT=2x3, and "
          "values with --input INPUT=FILE.npy."));
}

}  // namespace

absl::Status BenchCommand(const Flags& flags, std::ostream& out) {
  ASSIGN_OR_RETURN(Call call, Call::Load(flags));
  ASSIGN_OR_RETURN(const std::string made_up, MakeUpInputs(flags, call));

  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const Callable callable, call.Prepare());
  const double load_ms = absl::ToDoubleMilliseconds(call.load_time) +
                         Microseconds(Clock::now() - start) / 1e3;
  const Benchmark benchmark{flags, call, callable};
  const absl::StatusOr<Timings> first = TimeCaller(benchmark, 0, 1);
  if (!first.ok()) return BlameInputs(first.status(), made_up);
  RETURN_IF_ERROR(
      TimeCallers(benchmark, flags.seconds * kWarmUpShare, 1).status());
  ASSIGN_OR_RETURN(const Timings timings,
                   TimeCallers(benchmark, flags.seconds, flags.repeat));
  const double runs_per_second = timings.runs * 1e6 / timings.elapsed_us;

  Profile profile;
  if (flags.profile || !flags.trace.empty()) {
    const double seconds = flags.profile ? flags.seconds * kProfileShare : 0;
    ASSIGN_OR_RETURN(profile, ProfileRuns(benchmark, seconds));
  }
  if (!flags.trace.empty()) {
    RETURN_IF_ERROR(WriteFile(flags.trace, ChromeTrace(profile.last_trace)));
  }

  if (flags.json) {
    out << absl::StrFormat(
        R"({"min_us": %.3f, "median_us": %.3f, "p99_us": %.3f, )"
        R"("runs_per_second": %.3f, "runs": %d, "load_ms": %.3f, )"
        R"("first_run_ms": %.3f, "threads": %d, "callers": %d)",
        timings.Percentile(0), timings.Percentile(50), timings.Percentile(99),
        runs_per_second, timings.runs, load_ms, first->elapsed_us / 1e3,
        call.engine.threads(), flags.callers);
    if (flags.profile) {
      out << R"(, "profile": [)" << JsonList(profile.ops, CostJson) << "]";
    }
    out << "}\n";
    return absl::OkStatus();
  }
  out << made_up
      << absl::StrFormat(
             "load        %.2f ms, then %.2f ms for the first run\n"
             "latency     min %.2f us, median %.2f us, p99 %.2f us\n"
             "throughput  %.1f runs/s (runs %d, callers %d, threads %d)\n",
             load_ms, first->elapsed_us / 1e3, timings.Percentile(0),
             timings.Percentile(50), timings.Percentile(99), runs_per_second,
             timings.runs, flags.callers, call.engine.threads());
  if (flags.profile) {
    PrintCosts("op", profile.ops, profile.ops.size(), out);
    PrintCosts("slowest nodes", profile.nodes, 15, out);
    if (profile.last_trace.dropped > 0) {
      out << "\nThe profile covers the first " << Trace::kMaxEvents
          << " calls of each run.\n";
    }
  }
  return absl::OkStatus();
}

}  // namespace sluice::cli
