#ifndef GRAPH_OPS_ELEMENTWISE_H_
#define GRAPH_OPS_ELEMENTWISE_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// A trait, clear of Op::Traits: the op's inputs broadcast, and each element of
// its result depends on their elements at that position alone.
inline constexpr uint32_t kElementwiseTrait = 1 << 16;

inline bool IsElementwise(const Op& op) {
  return (op.traits & kElementwiseTrait) != 0;
}

}  // namespace sluice::ops

#endif  // GRAPH_OPS_ELEMENTWISE_H_
