#include "tests/stress/gang_trial.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "scheduler/run/gang.h"
#include "tests/stress/judge.h"
#include "tests/stress/meddler.h"
#include "tests/stress/stuck.h"

namespace sluice::stress {
namespace {

struct Member {
  Member(const Request& request, const std::shared_ptr<const Plan>& plan,
         Workers& workers)
      : request(request),
        executor(plan, workers),
        results(plan->fetch_slots.size()) {}

  const Request& request;
  Executor executor;
  const Watched watched{executor};
  std::vector<Tensor> results;
  std::vector<Tensor> results_alone = results;
  Fault fault = Fault::kNone;
  std::optional<Meddler> meddler;
  std::optional<absl::Status> status;
};

class GangTrial final : private Gang::Roster {
 public:
  GangTrial(const Case& c, uint64_t seed) : case_(c), dice_(seed) {}

  std::string Run(const std::shared_ptr<const Plan>& plan, Workers& workers) {
    for (int count = dice_.Between(2, 7); count > 0; --count) {
      const Request& request =
          case_.requests[dice_.Below(std::ssize(case_.requests))];
      if (!members_.emplace_back(request, plan, workers)
               .executor.Bind(request.feeds))
        members_.pop_back();
    }
    const Gang::Limits limits{dice_.Between(2, 6),
                              absl::Milliseconds(dice_.OneOf({0, 100}))};
    while (begun_ < members_.size()) {
      std::vector<Executor*> founders = {Begin()};
      Recruit(limits.members - 1, Gang::kEnoughRows, founders);
      Gang(workers, limits, *this).Run(founders);
    }
    for (Member& member : members_) {
      const std::string mismatch = Check(member);
      if (!mismatch.empty()) return mismatch + ", in a gang";
    }
    return {};
  }

 private:
  Executor* Begin() {
    Member& member = members_[begun_++];
    if (dice_.Percent(30))
      member.fault = static_cast<Fault>(dice_.Between(1, 6));
    const int when = dice_.Below(30);
    member.meddler.emplace(member.executor.plan(), 0, false, member.fault,
                           when);
    RunControl control = member.meddler->Control(member.executor, dice_);
    if (member.fault == Fault::kNone && dice_.Percent(50))
      control.observer = nullptr;
    member.executor.Begin(member.request.feeds, control);
    return &member.executor;
  }

  void Recruit(int most, int64_t, std::vector<Executor*>& runs) override {
    for (; most > 0 && begun_ < members_.size() && dice_.Percent(70); --most)
      runs.push_back(Begin());
  }

  void Dismiss(Executor& run) override {
    Member& member = *std::ranges::find(
        members_, &run, [](Member& each) { return &each.executor; });
    member.status =
        run.End(member.request.feeds, absl::MakeSpan(member.results));
  }

  // A fault in a shared product may be lost, since each then multiplies alone.
  std::string Check(Member& member) {
    if (!member.status) return "lost member: it was never dismissed";
    if (member.fault != Fault::kNone &&
        member.status->code() == CodeOf(member.fault))
      return {};
    std::string mismatch =
        Judge(case_.graph, member.request, *member.status, member.results);
    if (!mismatch.empty() || !member.status->ok() ||
        member.request.outcomes.size() > 1)
      return mismatch;
    const absl::Status alone = member.executor.Run(
        member.request.feeds, absl::MakeSpan(member.results_alone), {});
    // A Merge may take either of two NaNs, or of two zeros.
    const bool is_same = std::ranges::equal(
        member.results, member.results_alone, {}, ToValue, ToValue);
    return alone.ok() && is_same ? "" : "other bits: a run alone differs";
  }

  const Case& case_;
  Dice dice_;
  std::deque<Member> members_;
  size_t begun_ = 0;
};

}  // namespace

std::string TryGang(const Case& c, const std::shared_ptr<const Plan>& plan,
                    Workers& workers, uint64_t seed) {
  return GangTrial(c, seed).Run(plan, workers);
}

}  // namespace sluice::stress
