#include "graph/passes/grow_state.h"

#include <algorithm>
#include <utility>

#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"
#include "graph/ops/linalg/attention.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

class Grower {
 public:
  explicit Grower(Graph& graph) : graph_(graph) {}

  int Grow(Output& feed, Output& fetch) {
    const NodeId past = feed.node;
    const NodeId present = Behind(fetch).node;
    const int axis = GrowingAxis(graph_[present], feed);
    if (axis == kDoesNotGrow) return axis;
    const Node old = graph_[present];
    const TensorInfo declared = graph_.info(feed);
    const Shape perm = AxisFirst(axis, declared.rank());
    const Output forth = Literal(perm);
    const Output back = Literal(ops::InversePermutation(perm));

    TensorInfo stored = declared;
    std::rotate(stored.dims.begin(), &stored.dims[axis],
                &stored.dims[axis] + 1);
    feed = Add(ops::kPlaceholder({stored}), {}, past);
    Edges inputs = old.inputs;
    inputs[0] = feed;
    inputs[1] = Add(ops::kTranspose, {inputs[1], forth}, present);
    fetch = Add(old.op == &ops::kConcat ? ops::kAppend({.outlives_run = true})
                                        : Operation(ops::kAppendToTimeline),
                inputs, present);
    for (const auto& [id, source] : {std::pair(past, feed), {present, fetch}}) {
      graph_[id].Become(ops::kTranspose);
      graph_[id].inputs = {source, back};
    }
    return axis;
  }

 private:
  Output Behind(Output x) const {
    while (graph_[x.node].op == &ops::kIdentity &&
           graph_[x.node].controls.empty()) {
      x = graph_[x.node].inputs[0];
    }
    return x;
  }

  int GrowingAxis(const Node& present, Output feed) const {
    const bool concat =
        present.op == &ops::kConcat && present.inputs.size() == 2;
    if ((!concat && present.op != &ops::kAppendToCache) ||
        !present.controls.empty() || Behind(present.inputs[0]) != feed) {
      return kDoesNotGrow;
    }
    const TensorInfo& past = graph_.info(feed);
    const int rank = past.rank();
    const int axis =
        NormalizeAxis(concat ? present.attrs.As<ops::ConcatAttrs>().axis : 2,
                      rank)
            .value_or(kDoesNotGrow);
    const int step_rank = graph_.info(present.inputs[1]).rank();
    const bool grows = axis != kDoesNotGrow && IsPlain(past.dtype) &&
                       past.dim(axis) == kUnknownDim &&
                       (step_rank < 0 || step_rank == rank);
    return grows ? axis : kDoesNotGrow;
  }

  Output Literal(const Shape& values) {
    return Add(ops::kLiteral({.value = Tensor::Vector<int64_t>(values)}), {},
               kNoNode);
  }

  Output Add(const Operation& operation, Edges inputs, NodeId like) {
    Node node = {operation.op,
                 std::move(inputs),
                 {},
                 operation.attrs,
                 {TensorInfo()},
                 like == kNoNode ? nullptr : graph_[like].origin};
    std::vector<const TensorInfo*> infos;
    for (const Output input : node.inputs) infos.push_back(&graph_.info(input));
    DescribeOutputs(*node.op, node.attrs, infos, absl::MakeSpan(node.outputs));
    graph_.nodes.push_back(std::move(node));
    return {graph_.size() - 1, 0};
  }

  Graph& graph_;
};

}  // namespace

std::vector<int> GrowStateInPlace(Graph& graph, size_t count) {
  std::vector<int> axes;
  for (; count > 0; --count) {
    axes.push_back(
        Grower(graph).Grow(graph.feeds[graph.feeds.size() - count].output,
                           graph.fetches[graph.fetches.size() - count].output));
  }
  return axes;
}

Shape AxisFirst(int axis, int rank) {
  Shape perm = ops::AllAxes(rank);
  std::rotate(perm.begin(), &perm[axis], &perm[axis] + 1);
  return perm;
}

}  // namespace sluice
