#ifndef SCHEDULER_SIZE_CLASS_H_
#define SCHEDULER_SIZE_CLASS_H_

#include <algorithm>
#include <bit>
#include <cstddef>

#include "graph/tensor/tensor_util.h"

namespace sluice {

constexpr size_t RoundUp(size_t bytes, size_t power_of_two) {
  return (bytes + power_of_two - 1) & ~(power_of_two - 1);
}

constexpr size_t AlignedSize(size_t bytes) {
  return RoundUp(bytes, kTensorAlignment);
}

// Rounds up to one of four sizes in each octave, wasting at most a fifth.
constexpr size_t ClassSize(size_t bytes) {
  return RoundUp(bytes, std::max(std::bit_floor(bytes) / 4, kTensorAlignment));
}

}  // namespace sluice

#endif  // SCHEDULER_SIZE_CLASS_H_
