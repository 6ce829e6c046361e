// What compiling makes of a model, for `sluice inspect`.

#ifndef RUNTIME_INSPECTION_H_
#define RUNTIME_INSPECTION_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "sluice/sluice.h"

namespace sluice {

struct Plan;

struct Inspection {
  struct Pass {
    std::string name;
    int rewrites = 0;
    int nodes_before = 0;
    int nodes_after = 0;
  };

  // Frame 0 is the root, and its own parent.
  struct Frame {
    std::string name;
    int parent = 0;
    int parallel_iterations = 1;
    // Whether it runs as a back edge inside a strand.
    bool inlined = false;
    // The arena of one iteration; 0 if inlined, when it uses its parent's.
    size_t arena_bytes = 0;
  };

  // A tensor in the arena of `frame`, in use over steps [first, last].
  struct Placement {
    std::string name;
    int frame = 0;
    size_t offset = 0;
    size_t bytes = 0;
    int first_step = 0;
    int last_step = 0;
  };

  // If there are any, only `nodes` is filled in besides.
  std::vector<std::string> unsupported_ops;
  int nodes = 0;  // as imported and pruned
  std::vector<Pass> passes;
  Graph graph;  // as it runs
  std::vector<Frame> frames;
  std::vector<int> frame_of_node;
  int strands = 0;
  size_t arena_bytes = 0;     // over all frames, for one iteration of each
  size_t unshared_bytes = 0;  // the planned tensors' sizes added up
  int pooled_tensors = 0;     // intermediates outside the arena
  std::vector<Placement> placements;
  std::shared_ptr<const Plan> plan;
};

// Compiles without running. Unless every input has a tensor, bytes are counted
// at the nominal sizes.
absl::StatusOr<Inspection> Inspect(const Model& model,
                                   absl::Span<const NamedTensor> inputs,
                                   absl::Span<const std::string> outputs,
                                   std::string_view signature);

}  // namespace sluice

#endif  // RUNTIME_INSPECTION_H_
