#ifndef SCHEDULER_RUN_LARGE_BLOCKS_H_
#define SCHEDULER_RUN_LARGE_BLOCKS_H_

#include <cstddef>
#include <vector>

#include "sluice/tensor.h"

namespace sluice {

// Blocks of any size out of a few long ranges, the lowest free place first. So
// the pages in use follow the most that was live at once, where size classes
// would keep some for each size that came by.
class LargeBlocks {
 public:
  // Null if there is no memory. `bytes` is a multiple of the alignment.
  void* Take(size_t bytes);
  // Never allocates.
  void Return(void* block, size_t bytes);
  // Gives back the ranges in which no block is taken.
  void FreeIdle();

 private:
  struct Gap {
    size_t begin;
    size_t end;
  };
  struct Range {
    Tensor bytes;
    std::vector<Gap> gaps;  // in order, with room for one more than its blocks
    size_t blocks = 0;
  };

  static void* TakeFrom(Range& range, size_t bytes);

  std::vector<Range> ranges_;
};

}  // namespace sluice

#endif  // SCHEDULER_RUN_LARGE_BLOCKS_H_
