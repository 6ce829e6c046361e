#ifndef SCHEDULER_PLAN_HAPPENS_BEFORE_H_
#define SCHEDULER_PLAN_HAPPENS_BEFORE_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace sluice {

// Steps are numbered so that each comes after all that it waits for.
using StepId = int32_t;
// Nearly always small.
using StepSet = absl::InlinedVector<StepId, 4>;

// Steps that one thread runs in order, waiting only before the first.
struct Strand {
  std::vector<StepId> steps;
  // It starts after all of these,
  std::vector<StepId> waits;
  // and after at least one of these, as an eager Merge does.
  std::vector<StepId> waits_for_any;
};

// Whether one step ends before another starts in every schedule.
//
// Strands that follow one another share a track, and each strand has a vector
// clock over the tracks. Their number is fixed, which keeps this linear; a
// strand that finds none free is not known to precede any other.
class HappensBefore {
 public:
  // The strands are in the order of their first steps.
  explicit HappensBefore(const std::vector<Strand>& strands);

  bool Precedes(StepId a, StepId b) const;

  // The live-until set of a tensor that these steps use: those that no other
  // follows. When they have all ended, so have the rest.
  StepSet LiveUntil(StepSet users) const;

 private:
  static constexpr int kTracks = 32;
  static constexpr int kNoTrack = -1;
  // For each track, its last step that is known to have ended, or -1.
  using Clock = std::array<StepId, kTracks>;

  Clock After(StepId step) const;

  std::vector<int> strand_of_;
  std::vector<int> track_of_;
  std::vector<Clock> at_start_;
};

}  // namespace sluice

#endif  // SCHEDULER_PLAN_HAPPENS_BEFORE_H_
