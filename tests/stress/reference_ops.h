// Each op as the plainest loop over doubles. Nothing here calls a kernel or a
// shape rule.

#ifndef TESTS_STRESS_REFERENCE_OPS_H_
#define TESTS_STRESS_REFERENCE_OPS_H_

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "tests/stress/value.h"

namespace sluice::stress {

// The outputs of a node that has a kernel, or nothing if it fails.
std::optional<std::vector<Value>> Compute(const Node& node,
                                          const std::vector<ValuePtr>& inputs);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_REFERENCE_OPS_H_
