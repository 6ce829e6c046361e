// When each node is live.
//
// In one iteration of its frame a node is live, dead, or *silent*: some input
// never arrives, so it never runs at all. If it runs, it is live exactly when
// its predicate holds. Atoms stand for Switch conditions in the current
// iteration, and for "this loop is making an iteration".

#ifndef GRAPH_ANALYSIS_DEADNESS_H_
#define GRAPH_ANALYSIS_DEADNESS_H_

#include <array>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/analysis/frames.h"
#include "graph/analysis/predicates.h"
#include "graph/graph.h"

namespace sluice {

struct Deadness {
  struct NodeFacts {
    // For an Enter, Exit or NextIteration: on the side of its inputs.
    Predicate runs = kAlways;
    // Outputs 0 and 1; they differ only for a Switch.
    std::array<Predicate, 2> outputs{kAlways, kAlways};
    // As a control input.
    Predicate whole = kAlways;
    bool may_be_silent = false;
    // Of an Identity, a Switch or an invariant's Enter: see Source.
    Output source;
  };

  // A loop is well formed if its variables enter together, go round together
  // and leave together. Nothing in it or after it is then silent.
  struct LoopFacts {
    bool well_formed = false;
    Predicate entered = kAlways;    // in the parent frame
    Predicate iterating = kAlways;  // of its Merges
    Predicate continues = kAlways;  // of its NextIterations
  };

  Predicate Of(Output output) const {
    const NodeFacts& facts = nodes[output.node];
    return output.port == 0 || output.port == 1 ? facts.outputs[output.port]
                                                : facts.whole;
  }

  // The tensor that `output` merely passes on, or else itself.
  Output Source(Output output) const {
    const Output source = nodes[output.node].source;
    return source.valid() ? source : output;
  }

  Predicates predicates;
  std::vector<NodeFacts> nodes;
  std::vector<LoopFacts> loops;  // by frame
  // The atom of each tensor that a Switch tests.
  absl::flat_hash_map<Output, Predicates::Atom> conditions;
};

// Each outermost loop is first assumed to be well formed, with all the loops in
// it. If its back edges and Exits do not bear that out, it is analysed again
// with nothing assumed about any Merge.
Deadness AnalyzeDeadness(const Graph& graph, const Frames& frames);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_DEADNESS_H_
