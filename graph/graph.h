#ifndef GRAPH_GRAPH_H_
#define GRAPH_GRAPH_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "graph/attrs.h"
#include "graph/op.h"
#include "graph/tensor/tensor_info.h"

namespace sluice {

class Symbols;

using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;

// One output of a node, or the node as a whole.
struct Output {
  static constexpr int32_t kWholeNode = -1;

  bool valid() const { return node != kNoNode; }
  // Another output of the same node.
  Output WithPort(int32_t other) const { return {node, other}; }
  // The node itself, as a control input.
  Output AsControl() const { return {node, kWholeNode}; }

  friend auto operator<=>(const Output&, const Output&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Output& output) {
    return H::combine(std::move(hash), output.node, output.port);
  }

  NodeId node = kNoNode;
  int32_t port = 0;
};

// Two fit in the space of a std::vector. Behind a pointer they would cost every
// walk of a large graph a second cache miss at each node.
using Edges = absl::InlinedVector<Output, 2>;

// The user's node that one of ours came from.
struct Origin {
  std::string name;
  std::string op;
};

struct Node {
  // "node 'dense/MatMul' (MatMul)", in the user's names.
  std::string Describe() const;

  Operation operation() const { return {*op, attrs}; }
  void Become(Operation operation) {
    op = operation.op;
    attrs = std::move(operation.attrs);
  }

  const Op* op = nullptr;
  Edges inputs;
  // The node waits for these and is dead if one is. Naming a port matters only
  // for a Switch, whose outputs die while the node lives.
  Edges controls;
  Attrs attrs;
  std::vector<TensorInfo> outputs;
  std::shared_ptr<const Origin> origin;
};

struct NamedOutput {
  std::string name;
  Output output;
};

// Nodes in any order, with the tensors that a caller feeds and fetches. Once a
// graph is pruned, every node in it runs, whether or not a fetch needs it.
struct Graph {
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  const Node& operator[](NodeId id) const { return nodes[id]; }
  Node& operator[](NodeId id) { return nodes[id]; }
  const TensorInfo& info(Output output) const {
    return nodes[output.node].outputs[output.port];
  }
  // The value of `output` if it is known, else null.
  const Tensor* value(Output output) const { return info(output).value.get(); }

  std::vector<Node> nodes;
  std::vector<NamedOutput> feeds;  // Placeholders
  std::vector<NamedOutput> fetches;
  std::vector<NodeId> targets;  // run for their effects alone
  // Those of its Dims. Null unless it is being compiled into a plan.
  std::shared_ptr<Symbols> symbols;
};

// Calls visit(output) for the data inputs and then the control inputs.
template <typename NodeType, typename Visit>
void ForEachPredecessor(NodeType& node, Visit visit) {
  for (auto& input : node.inputs) visit(input);
  for (auto& control : node.controls) visit(control);
}

}  // namespace sluice

#endif  // GRAPH_GRAPH_H_
