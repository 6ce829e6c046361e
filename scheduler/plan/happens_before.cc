#include "scheduler/plan/happens_before.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace sluice {
namespace {

template <typename Clock, typename Choose>
void Combine(Clock& clock, const Clock& other, Choose choose) {
  std::ranges::transform(clock, other, clock.begin(), choose);
}

constexpr auto kLater = [](StepId a, StepId b) { return std::max(a, b); };
constexpr auto kEarlier = [](StepId a, StepId b) { return std::min(a, b); };

}  // namespace

HappensBefore::HappensBefore(const std::vector<Strand>& strands) {
  Clock track_ends;
  track_ends.fill(-1);
  const Clock nothing = track_ends;
  for (const Strand& strand : strands) {
    Clock clock = nothing;
    if (!strand.waits_for_any.empty())
      clock = After(strand.waits_for_any.front());
    for (const StepId step : strand.waits_for_any)
      Combine(clock, After(step), kEarlier);
    for (const StepId step : strand.waits) Combine(clock, After(step), kLater);

    int track = 0;
    while (track < kTracks && clock[track] < track_ends[track]) ++track;
    if (track < kTracks) track_ends[track] = strand.steps.back();
    strand_of_.resize(
        std::max<size_t>(strand_of_.size(), strand.steps.back() + 1));
    for (const StepId step : strand.steps) {
      strand_of_[step] = static_cast<int>(track_of_.size());
    }
    track_of_.push_back(track < kTracks ? track : kNoTrack);
    at_start_.push_back(clock);
  }
}

HappensBefore::Clock HappensBefore::After(StepId step) const {
  Clock clock = at_start_[strand_of_[step]];
  if (const int track = track_of_[strand_of_[step]]; track != kNoTrack)
    clock[track] = step;
  return clock;
}

bool HappensBefore::Precedes(StepId a, StepId b) const {
  if (a >= b) return false;
  if (strand_of_[a] == strand_of_[b]) return true;
  const int track = track_of_[strand_of_[a]];
  return track != kNoTrack && at_start_[strand_of_[b]][track] >= a;
}

StepSet HappensBefore::LiveUntil(StepSet users) const {
  // Only the last user in each strand can be a member.
  std::ranges::sort(users, std::greater(), [&](StepId step) {
    return std::pair(strand_of_[step], step);
  });
  const auto same_strand = [&](StepId a, StepId b) {
    return strand_of_[a] == strand_of_[b];
  };
  users.erase(std::unique(users.begin(), users.end(), same_strand),
              users.end());
  if (users.size() <= 1) return users;

  Clock followed = at_start_[strand_of_[users.front()]];
  for (const StepId user : users)
    Combine(followed, at_start_[strand_of_[user]], kLater);
  const auto implied = [&](StepId user) {
    const int track = track_of_[strand_of_[user]];
    return track != kNoTrack && followed[track] >= user;
  };
  users.erase(std::remove_if(users.begin(), users.end(), implied), users.end());
  return users;
}

}  // namespace sluice
