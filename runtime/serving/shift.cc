#include "runtime/serving/shift.h"

#include <algorithm>
#include <utility>

#include "runtime/boundary.h"
#include "runtime/internals.h"
#include "scheduler/run/clock.h"

namespace sluice::serving {

// Members are left only by an exception, with their executors in mid-run.
Shift::~Shift() {
  for (Member& member : members_) {
    if (member.loan) member.loan->Note(OutOfMemory());
  }
}

void Shift::Work(Job first) {
  const DefaultFloatModes modes;
  Executor* founder = Begin(std::move(first), /*is_first=*/true);
  if (founder == nullptr) return;
  const Job& job = members_.front().job;
  pattern_ = {.request = {.outputs = job.request.outputs,
                          .signature = job.request.signature},
              .version = job.version,
              .call = std::make_shared<Call>(Call{job.call->callable})};
  for (const NamedTensor& input : job.request.inputs) {
    pattern_.request.inputs.push_back({input.name});
  }
  std::vector<Executor*> runs = {founder};
  Recruit(limits_.members - 1, Gang::kEnoughRows - founder->SharedRows(), runs);
  Gang(founder->workers(), limits_, *this).Run(runs);
}

void Shift::Recruit(int most, int64_t rows, std::vector<Executor*>& runs) {
  for (; most > 0 && rows > 0; --most) {
    std::optional<Job> job = desk_.TakeLike(pattern_);
    if (!job) break;
    Executor* run = Begin(*std::move(job), /*is_first=*/false);
    if (run == nullptr) continue;
    runs.push_back(run);
    const int64_t brought = run->SharedRows();
    if (brought == 0) break;
    rows -= brought;
  }
  if (!runs.empty()) desk_.Started(runs.size());
}

Executor* Shift::Begin(Job job, bool is_first) {
  if (!job.IsWanted(WallTime())) {
    absl::Status why = job.WhyUnwanted();
    desk_.Answer(std::move(job), std::move(why));
    return nullptr;
  }
  const auto member = members_.emplace(members_.end());
  member->job = std::move(job);
  Executor* begun = nullptr;
  bool counted = false;
  absl::Status status = WithoutExceptions([&]() -> absl::Status {
    RETURN_IF_ERROR(member->job.Resolve());
    Call& call = *member->job.call;
    Callable::Impl& callable = Internals::ImplOf(call.callable);
    const RunControl control =
        callable.ControlOf(member->job.options(), member->tracer);
    if (limits_.members > 1 && callable.MayShare(call.inputs)) {
      ASSIGN_OR_RETURN(member->loan, callable.Borrow(call.inputs, control));
      Executor& run = member->loan->executor();
      if (!is_first || run.SharedRows() > 0) {
        run.Begin(call.inputs, control);
        begun = &run;
        return absl::OkStatus();
      }
      member->loan.reset();
    }
    desk_.Started(1);
    counted = true;
    return callable.Run(call.inputs, absl::MakeSpan(call.outputs), control);
  });
  if (begun != nullptr) return begun;
  if (!counted) desk_.Started(1);
  Finish(member, std::move(status));
  return nullptr;
}

void Shift::Dismiss(Executor& run) {
  const auto member = std::ranges::find(
      members_, &run, [](Member& each) { return &each.loan->executor(); });
  Call& call = *member->job.call;
  absl::Status status = run.End(call.inputs, absl::MakeSpan(call.outputs));
  member->loan->Note(status);
  Finish(member, std::move(status));
}

void Shift::Finish(std::list<Member>::iterator member, absl::Status status) {
  Job job = std::move(member->job);
  members_.erase(member);
  absl::StatusOr<Response> response =
      WithoutExceptions([&]() -> absl::StatusOr<Response> {
        if (!status.ok()) return std::move(status);
        return job.TakeResponse();
      });
  desk_.Answer(std::move(job), std::move(response));
}

}  // namespace sluice::serving
