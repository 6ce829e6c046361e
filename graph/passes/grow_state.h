// Lays a stream's growing state out so that it can grow where it lies.
//
// A decoder's cache is [batch, heads, time, depth], and each step adds to time.
// With time first, that adds at the end. The graph keeps its meaning, through
// Transposes that attention then takes for strides:
//
//   present = Concat(past, step, axis 2)
//
// becomes
//
//   next state = Append(state, Transpose(step))
//   present = Transpose(next state)

#ifndef GRAPH_PASSES_GROW_STATE_H_
#define GRAPH_PASSES_GROW_STATE_H_

#include <cstddef>
#include <vector>

#include "graph/graph.h"

namespace sluice {

inline constexpr int kDoesNotGrow = -1;

// The last `count` fetches are the next values of the last `count` feeds.
// Returns for each the axis along which it grows, which now comes first in
// both.
std::vector<int> GrowStateInPlace(Graph& graph, size_t count);

// The Transpose that brings `axis` to the front.
Shape AxisFirst(int axis, int rank);

}  // namespace sluice

#endif  // GRAPH_PASSES_GROW_STATE_H_
