// Local rewrites: match a few nodes, add their replacement, and Replace.
//
//   void FuseSquare(Rewriter& r) {
//     for (const NodeId id : r.order()) {
//       const Node* mul = r.Match({id, 0}, ops::kMul);
//       if (mul == nullptr || mul->inputs[0] != mul->inputs[1]) continue;
//       r.Replace({id, 0}, r.Add(ops::kSquare, {mul->inputs[0]}, id));
//     }
//   }
//
// The Rewriter keeps frames, deadness and the order of effects as they were. A
// pass answers for values, shapes and whether a run fails.

#ifndef GRAPH_PASSES_REWRITER_H_
#define GRAPH_PASSES_REWRITER_H_

#include <deque>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "graph/analysis/deadness.h"
#include "graph/analysis/frames.h"
#include "graph/analysis/shapes.h"
#include "graph/graph.h"

namespace sluice {

class Rewriter {
 public:
  struct Use {
    NodeId node;
    int input;
  };

  // The graph's shapes must be inferred. It is incomplete until Finish.
  Rewriter(Graph& graph, const Frames& frames, Folding& folding);

  // The nodes as they were at the start, producers first. Match tells which are
  // still there.
  absl::Span<const NodeId> order() const { return order_; }

  // References stay valid while nodes are added.
  const Node& node(NodeId id) const { return nodes_[id]; }
  const TensorInfo& info(Output output) const {
    return nodes_[output.node].outputs[output.port];
  }
  // Null unless a small constant, also as seen from inside a loop or a branch.
  const Tensor* value(Output output) const { return info(output).value.get(); }
  // The same for one of any size, which may take long to read.
  std::optional<Tensor> Elements(Output output) const;

  // The producer of `output`, if it may be rewritten: it is still there, is
  // stateless, and has a kernel and no control inputs. Otherwise null.
  const Node* Match(Output output) const;
  const Node* Match(Output output, const Op& op) const;
  // The same, if it can also vanish into its consumer: that is its only use,
  // and the two are live together.
  const Node* MatchPrivate(Output output, const Op& op) const;

  // The data inputs that read `output` now.
  std::vector<Use> Uses(Output output) const;
  // Uses of all the node's outputs, fetches and control edges included.
  int CountUses(NodeId id) const { return facts_[id].use_count; }
  // Whether the two are in one frame and live together.
  bool LiveTogether(Output a, Output b) const;

  // Adds a node that errors will blame on `like`, and describes its outputs. If
  // all inputs are constant, the result is a Literal.
  Output Add(Operation operation, Edges inputs, NodeId like);
  Output Literal(const Tensor& value);
  Output Literal(const TensorInfo& constant);
  // `x` in these dimensions, which are sized.
  Output Reshape(Output x, const Dims& dims, NodeId like);

  // Moves every use of `old` to `replacement`, which must not depend on it. A
  // node left with no use goes, and so do its kTotal producers in turn. Returns
  // false, changing nothing, unless the two are live together.
  bool Replace(Output old, Output replacement);
  // Removes a node that has no use left, though it is not kTotal.
  void Erase(NodeId id);

  bool changed() const {
    return replacements_ > 0 || nodes_.size() > order_.size();
  }
  // Drops what was added but never used. Returns the number of replacements.
  int Finish() &&;

 private:
  struct Facts {
    FrameId frame = kRootFrame;
    int use_count = 0;
    bool rewritable = false;
    bool erased = false;
    // Inputs, then controls as input numbers past them. Entries go stale.
    absl::InlinedVector<Use, 2> uses;
  };

  void Link(NodeId id);
  Output& Edge(Use use);
  bool IsRewritable(NodeId id, const std::vector<bool>& follows_event) const;

  Graph& graph_;
  Folding& folding_;
  std::vector<NodeId> order_;
  Deadness deadness_;
  std::deque<Node> nodes_;
  std::vector<Facts> facts_;
  int replacements_ = 0;
};

}  // namespace sluice

#endif  // GRAPH_PASSES_REWRITER_H_
