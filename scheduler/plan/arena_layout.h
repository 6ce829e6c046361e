#ifndef SCHEDULER_PLAN_ARENA_LAYOUT_H_
#define SCHEDULER_PLAN_ARENA_LAYOUT_H_

#include <cstddef>
#include <vector>

#include "scheduler/plan/reallocation.h"

namespace sluice {

// Bytes in an arena, for one tensor or a chain of them computed in place.
struct Buffer {
  size_t bytes = 0;  // nominal, if it varies
  Lifetime lifetime;
  bool varies = false;
  // One of fixed size has an offset, and any other a block.
  size_t offset = 0;
  int block = -1;
};

// Gives the buffers of fixed size aligned offsets, such that they overlap only
// where `reallocation` allows it. Returns the bytes that they take.
size_t LayOutArena(const ReallocationGraph& reallocation,
                   std::vector<Buffer>& buffers);

// Puts the others into blocks, whose members may all overlap. A block is as
// large as its largest member, so a Binding has only to add up sizes. Returns
// their number.
int FormBlocks(const ReallocationGraph& reallocation,
               std::vector<Buffer>& buffers);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_ARENA_LAYOUT_H_
