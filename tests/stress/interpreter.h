// The reference: tagged tokens, one node at a time, with no analysis at all.

#ifndef TESTS_STRESS_INTERPRETER_H_
#define TESTS_STRESS_INTERPRETER_H_

#include <map>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "tests/stress/reference_ops.h"

namespace sluice::stress {

// One way in which a run may end.
struct Outcome {
  // Whether a node failed or a fetch is dead or silent.
  bool fails = false;
  // Null for a dead or silent one.
  std::vector<ValuePtr> fetches;
  // How often each node ran live.
  std::vector<int> runs;
  // For each iteration of each frame, the nodes that took their inputs from it,
  // and whether they were live. Silent nodes are absent.
  std::vector<std::map<NodeId, bool>> iterations;
};

// Every outcome that Merges with several live inputs allow. Gives nothing for a
// run that is no fair test: one that is too long, overflows, or races in too
// many ways.
//
// `noise` is a relative error to add to all float arithmetic. It shows how far
// rounding can move a result.
std::optional<std::vector<Outcome>> Interpret(const Graph& graph,
                                              const std::vector<Tensor>& feeds,
                                              double noise = 0);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_INTERPRETER_H_
