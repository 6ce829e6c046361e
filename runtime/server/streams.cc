#include "runtime/server/streams.h"

#include <chrono>
#include <list>
#include <optional>
#include <vector>

#include "graph/base/status.h"
#include "runtime/boundary.h"
#include "runtime/serving/pinned_version.h"
#include "runtime/stream_step.h"

namespace sluice::server {

using Clock = std::chrono::steady_clock;

struct Streams::Open {
  serving::PinnedVersion pinned;
  StatePairs pairs;
  MemoryLease among_streams;
  MemoryLease among_all;
  StreamState state;
};

struct Streams::Turn {
  std::shared_ptr<Caller> caller;
  Inference inference;
  std::optional<StreamStep> step;
  absl::Status outcome;
};

// What one id stands for. It outlives its stream while turns wait, since one of
// them may start another.
struct Streams::Lane {
  Key key;
  // Guarded by mutex_, though the front turn is its worker's alone.
  std::list<Turn> turns;
  Turn* front = nullptr;
  Clock::time_point last_used;
  // Belongs to the front turn, if there is one.
  std::unique_ptr<Open> open;
};

Streams::Streams(StreamLimits limits, Repository repository,
                 MemoryBudget& memory, Workers& workers)
    : limits_(std::move(limits)),
      repository_(std::move(repository)),
      memory_(memory),
      workers_(workers) {}

Streams::~Streams() = default;

absl::Status Streams::Step(Inference inference,
                           std::shared_ptr<Caller> caller) {
  Key key{inference.model.name, inference.sequence.id};
  const bool starts = inference.sequence.start;
  std::list<Turn> turn;
  turn.push_back({std::move(caller), std::move(inference)});

  std::unique_lock lock(mutex_);
  auto found = lanes_.find(key);
  if (found == lanes_.end()) {
    if (!starts) return NotOpen(key);
    if (lanes_.size() >= limits_.max_streams) {
      return absl::ResourceExhaustedError(absl::StrCat(
          lanes_.size(), " streams are open, which is --max-streams"));
    }
    found = lanes_.emplace(key, std::make_unique<Lane>(Lane{key})).first;
  }
  Lane& lane = *found->second;
  lane.turns.splice(lane.turns.end(), turn);
  if (lane.front != nullptr) return absl::OkStatus();
  lane.front = &lane.turns.front();
  lock.unlock();
  workers_.Offload([this, &lane] { Advance(lane); });
  return absl::OkStatus();
}

void Streams::Advance(Lane& lane) noexcept {
  const absl::Status begun =
      WithoutExceptions([&] { return Begin(lane, *lane.front); });
  if (!begun.ok()) Leave(lane, begun);
}

// Unless this fails, the lane will be left, and may be gone already.
absl::Status Streams::Begin(Lane& lane, Turn& turn) {
  const auto& [address, request, sequence] = turn.inference;
  if (sequence.start) {
    lane.open.reset();
    ASSIGN_OR_RETURN(lane.open, Start(address));
  }
  if (lane.open == nullptr) return NotOpen(lane.key);
  const Open& open = *lane.open;
  const ModelVersion& version = *open.pinned.version;
  if (address.version.value_or(version.number) != version.number) {
    return absl::NotFoundError(absl::StrCat(
        "stream ", sequence.id, " of model '", address.name,
        "' runs on version ", version.number, ", not ", *address.version));
  }

  const auto complete = [this, &lane, &turn] {
    Leave(lane, turn.outcome.ok()
                    ? WithoutExceptions([&] { return Commit(lane, turn); })
                    : turn.outcome);
  };
  if (sequence.end && request.inputs.empty() && request.outputs.empty()) {
    complete();
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckNames(request, *open.pairs.signature));
  ASSIGN_OR_RETURN(turn.step,
                   StreamStep::Prepare(version.model, open.pairs, open.state,
                                       request.inputs, request.outputs));
  // A copy, since the stream may end before RunAsync returns.
  const serving::PinnedVersion pinned = open.pinned;
  pinned.RunAsync(
      turn.step->call(),
      {.deadline = request.deadline, .cancellation = request.cancellation},
      [this, &turn, complete](const absl::StatusOr<Response>& response) {
        turn.outcome = response.status();
        workers_.Offload(complete);
      });
  return absl::OkStatus();
}

absl::Status Streams::Commit(Lane& lane, Turn& turn) {
  Open& open = *lane.open;
  StreamStep::Outcome outcome;
  if (turn.step) outcome = std::move(*turn.step).Finish();
  RETURN_IF_ERROR(turn.caller->Encode(
      {open.pinned.version->number, std::move(outcome.outputs)}));
  // Its client cannot know that the step ran, and may send it again.
  if (turn.caller->cancellation().cancelled()) {
    return absl::CancelledError("the request was cancelled");
  }
  if (turn.inference.sequence.end) return absl::OkStatus();

  size_t bytes = 0;
  for (const StateValue& value : outcome.state) {
    bytes += HeldBytes(value.tensor);
  }
  absl::Status room = open.among_streams.GrowTo(bytes);
  if (room.ok()) room = open.among_all.GrowTo(bytes);
  if (room.ok()) {
    open.state = std::move(outcome.state);
    open.among_all.ShrinkTo(bytes);
  }
  open.among_streams.ShrinkTo(open.among_all.bytes());
  return room;
}

// The caller hears last, so that its next step finds the lane as it should.
void Streams::Leave(Lane& lane, const absl::Status& status) noexcept {
  const Sequence& sequence = lane.front->inference.sequence;
  const std::shared_ptr<Caller> caller = lane.front->caller;
  lane.front->step.reset();
  if (status.ok() ? sequence.end : sequence.start) lane.open.reset();

  std::list<Turn> left;
  std::unique_lock lock(mutex_);
  left.splice(left.end(), lane.turns, lane.turns.begin());
  lane.last_used = Clock::now();
  const bool goes_on = !lane.turns.empty();
  lane.front = goes_on ? &lane.turns.front() : nullptr;
  if (!goes_on && lane.open == nullptr) lanes_.erase(lanes_.find(lane.key));
  lock.unlock();

  if (goes_on) workers_.Offload([this, &lane] { Advance(lane); });
  caller->Finish(status);
}

absl::StatusOr<std::unique_ptr<Streams::Open>> Streams::Start(
    const ModelAddress& address) {
  ASSIGN_OR_RETURN(const Service service, repository_.Find(address.name));
  ASSIGN_OR_RETURN(serving::PinnedVersion pinned,
                   serving::PinnedVersion::Of(service));
  ASSIGN_OR_RETURN(StatePairs pairs,
                   PairsOf(address.name, pinned.version->model));
  return std::make_unique<Open>(Open{std::move(pinned), std::move(pairs),
                                     MemoryLease(&budget_),
                                     MemoryLease(&memory_)});
}

absl::StatusOr<StatePairs> Streams::PairsOf(const std::string& name,
                                            const Model& model) const {
  const auto stated = limits_.states.find(name);
  if (stated != limits_.states.end()) {
    return StatePairs::Of(model, stated->second);
  }
  absl::StatusOr<StatePairs> pairs = StatePairs::Of(model, {});
  if (pairs.ok()) return pairs;
  return Invalid(pairs.status().message(), ", with --state ", name,
                 ":INPUT=OUTPUT");
}

absl::Status Streams::NotOpen(const Key& key) const {
  return absl::NotFoundError(
      absl::StrCat("stream ", key.second, " of model '", key.first,
                   "' is not open: it has ended, was idle for ",
                   absl::FormatDuration(limits_.idle_timeout),
                   ", or was never begun here with 'sequence_start'"));
}

void Streams::CloseIdle() {
  const Clock::time_point oldest =
      Clock::now() - absl::ToChronoMilliseconds(limits_.idle_timeout);
  std::vector<std::unique_ptr<Lane>> idle;  // freed outside the lock
  const std::lock_guard lock(mutex_);
  for (auto next = lanes_.begin(); next != lanes_.end();) {
    const auto entry = next++;
    const Lane& lane = *entry->second;
    if (lane.front != nullptr || lane.last_used > oldest) continue;
    idle.push_back(std::move(entry->second));
    lanes_.erase(entry);
  }
}

std::map<std::string, int> Streams::CountByModel() const {
  std::map<std::string, int> counts;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, lane] : lanes_) ++counts[key.first];
  return counts;
}

}  // namespace sluice::server
