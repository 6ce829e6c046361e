#ifndef TESTS_STRESS_GENERATOR_H_
#define TESTS_STRESS_GENERATOR_H_

#include <cstdint>
#include <vector>

#include "graph/graph.h"
#include "tests/stress/interpreter.h"

namespace sluice::stress {

struct Request {
  std::vector<Tensor> feeds;
  std::vector<Outcome> outcomes;
};

// A valid graph that is not yet pruned, and what the reference makes of it.
struct Case {
  // Names each node after its number, and works out the outcomes again. Returns
  // false if the case is no fair test.
  bool Refresh();

  Graph graph;
  std::vector<Request> requests;
  // It has products that a gang would share.
  bool is_wide = false;
  // It writes to a table, so two of its runs must not overlap.
  bool is_exclusive = false;
};

// A case may have a feed and a fetch of each of these names, as a stream's
// state.
inline constexpr char kGrowingState[] = "cache";
inline constexpr char kRecurrentState[] = "memory";

// A recipe adds some ten nodes.
Case GenerateCase(uint64_t seed, int most_recipes = 14);

// The number in its case of the node that this one came from, or kNoNode for a
// conversion that was added for float16.
NodeId OriginalId(const Graph& graph, NodeId id);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_GENERATOR_H_
