#ifndef SCHEDULER_PLAN_ARENA_LAYOUT_H_
#define SCHEDULER_PLAN_ARENA_LAYOUT_H_

#include <cstddef>
#include <vector>

#include "scheduler/plan/reallocation.h"

namespace sluice {

// Bytes in an arena, for one tensor or a chain of them computed in place.
struct Buffer {
  size_t bytes = 0;
  Lifetime lifetime;
  size_t offset = 0;
};

// Gives aligned offsets such that buffers overlap only where `reallocation`
// allows it, and returns the size of the arena.
size_t LayOutArena(const ReallocationGraph& reallocation,
                   std::vector<Buffer>& buffers);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_ARENA_LAYOUT_H_
