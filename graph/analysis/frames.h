// Which loop each node is in, and an order to visit them in.

#ifndef GRAPH_ANALYSIS_FRAMES_H_
#define GRAPH_ANALYSIS_FRAMES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "graph/graph.h"

namespace sluice {

using FrameId = int32_t;
inline constexpr FrameId kRootFrame = 0;

struct Frame {
  using Nodes = absl::InlinedVector<NodeId, 4>;

  std::string name;
  FrameId parent = kRootFrame;
  int depth = 0;
  int parallel_iterations = 1;
  Nodes enters;
  Nodes exits;
  Nodes next_iterations;
  // The Merges that a NextIteration feeds.
  Nodes loop_merges;
  // Its nodes and its descendants' are Frames::order[begin, end), unless the
  // frames are entangled.
  int begin = 0;
  int end = 0;
};

struct Frames {
  const Frame& operator[](FrameId id) const { return frames[id]; }
  FrameId size() const { return static_cast<FrameId>(frames.size()); }
  FrameId InputFrame(const Graph& graph, NodeId node) const;
  FrameId OutputFrame(const Graph& graph, NodeId node) const;
  // Whether `inner` is `outer` or lies inside it.
  bool Within(FrameId inner, FrameId outer) const;

  // A parent comes before its children.
  std::vector<Frame> frames;
  // An Enter or Exit belongs to the inner of its two frames.
  std::vector<FrameId> frame_of;
  // Topological but for back edges, and depth first, so that a result is used
  // soon after it is made.
  std::vector<NodeId> order;
  // Whether some frame's Enter waits for one of its own Exits, so that no order
  // keeps each frame together.
  bool entangled = false;
};

// Also checks that the graph has no cycle but through NextIteration, that each
// node's inputs come from one frame, and that the fetches are in the root.
absl::StatusOr<Frames> AnalyzeFrames(const Graph& graph);

bool IsLoopMerge(const Graph& graph, NodeId node);

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_FRAMES_H_
