#include <algorithm>
#include <utility>

#include "scheduler/plan/loop_inlining.h"
#include "scheduler/plan/schedule.h"

namespace sluice {
namespace {

// Forking must stand to save this share of the time. Kernels that split
// themselves keep the threads busy without it, and in less memory.
constexpr double kLeastGain = 0.05;

// HappensBefore follows 32 strands at once.
constexpr int kMostAbreast = 28;

class StrandFormer {
 public:
  StrandFormer(const PreparedGraph& prepared, Schedule& schedule)
      : p_(prepared),
        schedule_(schedule),
        steps_(schedule.steps),
        work_until_(steps_.size()) {}

  void Run() {
    for (Step& step : steps_) step.cost_ns *= Repeats(step);
    grain_ns_ = WorthForking() ? p_.options.grain_ns : kSerialGrain;
    abreast_ = MostAbreast();
    StartStrand(0);
    for (StepId id = 1; id < steps_.size(); ++id) {
      if (InsideLoop(steps_[id])) {
        Join(id, steps_[id - 1].strand);
      } else if (MayJoin(steps_[id])) {
        Join(id, steps_[Latest(steps_[id])].strand);
      } else {
        StartStrand(id);
      }
    }
  }

 private:
  static StepId Latest(const Step& step) {
    return step.after.empty() ? 0 : step.after.back();
  }

  bool InsideLoop(const Step& step) const {
    return step.scope != schedule_.frame || step.kind == Step::kLoopEnd;
  }

  double Repeats(const Step& step) const {
    double repeats = 1;
    for (FrameId f = step.scope; f != schedule_.frame;
         f = p_.frames[f].parent) {
      repeats *= kGuessedTrips;
    }
    return repeats;
  }

  // Compares all the work with its critical path. A loop is on frames because
  // its iterations overlap, which no path within one of them shows.
  bool WorthForking() const {
    if (schedule_.frame != kRootFrame || p_.options.grain_ns == kFinestGrain)
      return true;
    std::vector<double> path_ns(steps_.size());
    double total_ns = 0;
    double serial_ns = 0;
    for (StepId id = 1; id < steps_.size(); ++id) {
      const Step& step = steps_[id];
      if (InsideLoop(step)) path_ns[id] = path_ns[id - 1];
      for (const StepId before : step.after)
        path_ns[id] = std::max(path_ns[id], path_ns[before]);
      const double cost_ns = p_.work[step.node].SerialCostNs() * Repeats(step);
      path_ns[id] += cost_ns;
      serial_ns += cost_ns;
      total_ns += step.cost_ns;
    }
    const double gain_ns = serial_ns - *std::ranges::max_element(path_ns);
    return gain_ns >= std::max(4 * p_.options.grain_ns, kLeastGain * total_ns);
  }

  // Each strand that may run beside the others keeps its own tensors, so there
  // are only a few more than threads. 0 sets no limit, where a wait could be
  // for a step that is never reached.
  int MostAbreast() const {
    const auto may_be_silent = [](const Step& step) {
      return step.kind == Step::kReceive || step.kind == Step::kEagerMerge;
    };
    if (grain_ns_ == kFinestGrain || std::ranges::any_of(steps_, may_be_silent))
      return 0;
    return std::clamp(2 * p_.options.threads, 4, kMostAbreast);
  }

  // Puts a new strand in the place of one that it follows. If all
  // are taken by strands that it does not follow, it waits for the one that
  // would end first.
  void TakePlace(int strand, StepSet& waits) {
    const auto last_step = [&](int other) {
      return schedule_.strands[other].steps.back();
    };
    const auto followed = [&](int other) {
      return std::ranges::count(waits, last_step(other)) > 0;
    };
    auto place = std::ranges::find_if(front_, followed);
    if (place == front_.end() && front_.size() < abreast_) {
      place = front_.emplace(front_.end());
    } else if (place == front_.end()) {
      place = std::ranges::min_element(
          front_, {}, [&](int other) { return EndNs(last_step(other)); });
      waits.push_back(last_step(*place));
    }
    // Other places that it follows are free again.
    *place = strand;
    std::erase_if(
        front_, [&](int other) { return other != strand && followed(other); });
  }

  double EndNs(StepId id) const {
    return start_ns_[steps_[id].strand] + work_until_[id];
  }

  bool MayJoin(const Step& step) const {
    if (step.kind == Step::kReceive || step.kind == Step::kEagerMerge)
      return false;
    const StepId latest = Latest(step);
    const int strand = steps_[latest].strand;
    const StepId tail = schedule_.strands[strand].steps.back();
    if (work_until_[tail] - work_until_[latest] >= grain_ns_) return false;
    return std::ranges::all_of(step.after, [&](StepId before) {
      const auto awaited = awaited_.find({strand, steps_[before].strand});
      return steps_[before].strand == strand ||
             (awaited != awaited_.end() && awaited->second >= before);
    });
  }

  void Join(StepId id, int strand) {
    std::vector<StepId>& members = schedule_.strands[strand].steps;
    work_until_[id] = (members.empty() ? 0 : work_until_[members.back()]) +
                      steps_[id].cost_ns;
    members.push_back(id);
    steps_[id].strand = strand;
  }

  void StartStrand(StepId id) {
    const Step& step = steps_[id];
    const int index = static_cast<int>(schedule_.strands.size());
    Strand& strand = schedule_.strands.emplace_back();
    Join(id, index);
    StepSet waits = step.after;
    if (step.kind == Step::kEagerMerge) {
      const Node& merge = p_.graph[step.node];
      waits.clear();
      for (const Output from : merge.controls)
        waits.push_back(schedule_.ReadyAt(from.node));
      for (const Output from : merge.inputs) {
        strand.waits_for_any.push_back(schedule_.ReadyAt(from.node));
      }
    } else if (waits.empty() && step.kind != Step::kEntry &&
               step.kind != Step::kReceive) {
      waits.push_back(0);
    }
    if (abreast_ > 0) TakePlace(index, waits);
    start_ns_.push_back(0);
    for (const StepId before : waits)
      start_ns_.back() = std::max(start_ns_.back(), EndNs(before));
    // Of several steps in one strand, the last stands for all.
    std::ranges::sort(waits, std::greater());
    for (const StepId before : waits) {
      if (awaited_.try_emplace({index, steps_[before].strand}, before).second) {
        strand.waits.push_back(before);
      }
    }
  }

  const PreparedGraph& p_;
  Schedule& schedule_;
  std::vector<Step>& steps_;
  double grain_ns_ = kSerialGrain;
  // The cost of each step's strand up to and including it.
  std::vector<double> work_until_;
  std::vector<double> start_ns_;  // by strand, given threads enough
  size_t abreast_ = 0;
  std::vector<int> front_;  // those that no later strand follows
  // For (a, b): the last step of strand b that strand a waits for.
  absl::flat_hash_map<std::pair<int, int>, StepId> awaited_;
};

}  // namespace

void FormStrands(const PreparedGraph& prepared, Schedule& schedule) {
  StrandFormer(prepared, schedule).Run();
}

}  // namespace sluice
