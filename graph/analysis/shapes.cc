#include "graph/analysis/shapes.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/analysis/shape_values.h"
#include "graph/core_ops.h"
#include "graph/tensor/symbols.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// A folded result may be this large, or as large as 8-bit inputs widened to
// floats. All results together may exceed their inputs by the growth budget
// plus that widening of the model's constants.
constexpr size_t kSmallResultBytes = 1 << 20;
constexpr size_t kWidening = 4;
constexpr size_t kGrowthBudgetBytes = 64 << 20;

// Variables that feed one another in a long chain would need a pass each, so
// after this many the Merges give up their shapes, and then their dtypes.
constexpr int kPatientPasses = 12;

// `info` without the symbols that data decided inside `depth` loops or more,
// since they mean something else in another iteration.
TensorInfo OutsideIteration(TensorInfo info, int depth) {
  const auto forget = [&](Dims dims) {
    for (Dim& dim : dims) {
      if (dim.formula() && dim.formula()->depth >= depth) dim = Dim();
    }
    return dims;
  };
  info.dims = forget(std::move(info.dims));
  if (info.integers) {
    info.integers = std::make_shared<const Dims>(forget(*info.integers));
  }
  if (info.element) {
    info.element = std::make_shared<const TensorInfo>(
        OutsideIteration(*info.element, depth));
  }
  return info;
}

size_t BytesOf(const TensorInfo& info) {
  return std::max<int64_t>(info.size(), 0) * DTypeSize(info.dtype);
}

class Inference {
 public:
  Inference(Graph& graph, const Frames& frames, Evaluator evaluate,
            Folding* folding)
      : graph_(graph),
        frames_(frames),
        evaluate_(evaluate),
        folding_(folding),
        never_(graph.size()) {
    for (Node& node : graph.nodes) {
      if (node.op == &ops::kConst || node.op == &ops::kLiteral) {
        budget_ += kWidening * BytesOf(node.outputs[0]);
      } else if (node.op == &ops::kNextIteration || node.op == &ops::kMerge) {
        node.outputs[0] = {.never = true};
      } else if (node.op == &ops::kExit) {
        const Node& before = graph[node.inputs[0].node];
        if (before.op == &ops::kSwitch) loop_tests_.insert(before.inputs[1]);
      }
    }
  }

  std::vector<bool> Run() && {
    for (int at = 0; at < graph_.size();) {
      const Frame& frame = frames_[frames_.frame_of[frames_.order[at]]];
      const int end = frames_.entangled ? graph_.size()
                      : frame.depth > 0 ? frame.end
                                        : at + 1;
      Converge(absl::MakeConstSpan(frames_.order).subspan(at, end - at));
      at = end;
    }
    return std::move(never_);
  }

 private:
  // Starts from the variables' initial types and widens them until the back
  // edges agree.
  void Converge(absl::Span<const NodeId> nodes) {
    const size_t budget = budget_;
    for (int pass = 0;; ++pass) {
      budget_ = budget;
      for (const NodeId id : nodes) Visit(id, pass);
      const auto settled = [&](NodeId id) {
        return !IsLoopMerge(graph_, id) ||
               SameKnowledge(graph_[id].outputs[0], Merged(id, 0));
      };
      if (std::ranges::all_of(nodes, settled)) return;
    }
  }

  TensorInfo Merged(NodeId id, int pass) {
    TensorInfo merged{.never = true};
    for (const Output from : graph_[id].inputs)
      merged = Join(merged, graph_.info(from));
    if (IsLoopMerge(graph_, id)) {
      merged = Join(merged, graph_[id].outputs[0]);
      if (pass > kPatientPasses) merged = TensorInfo::Unranked(merged.dtype);
      if (pass > 2 * kPatientPasses) merged = {};
    }
    const bool never = merged.never;
    merged = merged.Type();
    merged.never = never;
    Name({id, 0}, merged);
    return merged;
  }

  // Gives each unknown dimension a symbol: the same one in every pass.
  void Name(Output output, TensorInfo& info) {
    for (int axis = 0; graph_.symbols && axis < info.rank(); ++axis) {
      if (info.dims[axis].is_known()) continue;
      Dim& symbol = names_[{output, axis}];
      if (!symbol.is_known()) {
        const FrameId frame = frames_.OutputFrame(graph_, output.node);
        symbol = graph_.symbols->OfData(axis, frames_[frame].depth);
      }
      info.dims[axis] = symbol;
    }
  }

  void Visit(NodeId id, int pass) {
    Node& node = graph_[id];
    bool never = false;
    if (node.op == &ops::kMerge) {
      VisitMerge(id, pass);
      return;
    }
    if (node.op != &ops::kControlTrigger) {
      ForEachPredecessor(node, [&](Output from) {
        never |= from.port < 0 ? never_[from.node] : graph_.info(from).never;
      });
    }
    never_[id] = never;
    if (never) {
      std::ranges::fill(node.outputs, TensorInfo{.never = true});
      return;
    }
    inputs_.clear();
    for (const Output from : node.inputs) inputs_.push_back(&graph_.info(from));
    const bool valid = DescribeOutputs(*node.op, node.attrs, inputs_,
                                       absl::MakeSpan(node.outputs));
    if (node.op == &ops::kExit || node.op == &ops::kNextIteration) {
      node.outputs[0] = OutsideIteration(std::move(node.outputs[0]),
                                         frames_[frames_.frame_of[id]].depth);
    } else if (node.op == &ops::kSwitch) {
      if (valid && folding_) DecideBranch(node);
    } else if (valid && !node.op->is(Op::kStateful) && !IsConstant(node)) {
      if (folding_) Compute(node);
      if (evaluate_ && !IsConstant(node)) FollowSizes(node, inputs_, evaluate_);
    }
    for (int port = 0; port < node.outputs.size(); ++port) {
      Name({id, port}, node.outputs[port]);
    }
  }

  void VisitMerge(NodeId id, int pass) {
    Node& node = graph_[id];
    node.outputs[0] = Merged(id, pass);
    node.outputs[1] = TensorInfo::Of(DType::kInt32, {});
    never_[id] = node.outputs[1].never = node.outputs[0].never;
    const auto possible = [&](Output from) { return !graph_.info(from).never; };
    if (folding_ && !IsLoopMerge(graph_, id) &&
        std::ranges::count_if(node.inputs, possible) == 1) {
      const auto only = std::ranges::find_if(node.inputs, possible);
      node.outputs[0] = graph_.info(*only);
      node.outputs[1] = TensorInfo::Constant(
          Tensor::Scalar(static_cast<int32_t>(only - node.inputs.begin())));
    }
  }

  // A loop's own test stays undecided, which keeps the loop well formed.
  void DecideBranch(Node& node) const {
    const Tensor* test = graph_.value(node.inputs[1]);
    if (test && test->dtype() == DType::kBool && test->rank() == 0 &&
        !loop_tests_.contains(node.inputs[1])) {
      node.outputs[*test->data<bool>() ? 0 : 1] = {.never = true};
    }
  }

  void Compute(Node& node) {
    const auto object = [](const TensorInfo& info) {
      return info.dtype == DType::kObject;
    };
    if (std::ranges::any_of(node.outputs, object)) return;
    size_t read = 0;
    for (const TensorInfo* input : inputs_) {
      if (!input->value && !input->weight) return;
      read += BytesOf(*input);
    }
    const size_t limit =
        std::min(std::max(kSmallResultBytes, kWidening * read), read + budget_);
    auto results =
        folding_->Fold(node.operation(), inputs_, node.outputs, limit);
    if (!results) return;
    node.outputs = *std::move(results);
    if (!inputs_.empty() && !node.outputs.empty() &&
        WidensWeight(*node.op, *inputs_[0], node.outputs[0]))
      return;
    size_t written = 0;
    for (const TensorInfo& result : node.outputs) written += BytesOf(result);
    if (written > read) budget_ -= std::min(budget_, written - read);
  }

  Graph& graph_;
  const Frames& frames_;
  const Evaluator evaluate_;
  Folding* const folding_;
  absl::flat_hash_map<std::pair<Output, int>, Dim> names_;
  std::vector<bool> never_;
  absl::flat_hash_set<Output> loop_tests_;
  size_t budget_ = kGrowthBudgetBytes;
  std::vector<const TensorInfo*> inputs_;
};

}  // namespace

void InferShapes(Graph& graph, const Frames& frames, Evaluator evaluate) {
  Inference(graph, frames, evaluate, nullptr).Run();
}

std::vector<bool> InferValues(Graph& graph, const Frames& frames,
                              Folding& folding) {
  return Inference(graph, frames, folding.evaluator(), &folding).Run();
}

bool IsSized(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  for (int i = 0; i < node.inputs.size(); ++i) {
    const TensorInfo& input = graph.info(node.inputs[i]);
    if (!input.is_sized() || (InMask(node.op->shape_inputs, i) &&
                              (!input.is_constant() || input.weight))) {
      return false;
    }
  }
  // A rule that has failed leaves no rank.
  return !node.outputs.empty() &&
         std::ranges::all_of(node.outputs, &TensorInfo::ranked);
}

bool IsConstant(const Node& node) {
  return !node.outputs.empty() &&
         std::ranges::all_of(node.outputs, &TensorInfo::is_constant);
}

bool IsHarmless(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op == &ops::kSwitch) {
    const TensorInfo& test = graph.info(node.inputs[1]);
    return test.dtype == DType::kBool && test.rank() == 0;
  }
  if (node.op->is(Op::kStateful) || node.op == &ops::kNextIteration)
    return false;
  const auto gives_sizes = [](const TensorInfo& info) {
    return info.integers != nullptr;
  };
  if (IsConstant(node) || std::ranges::any_of(node.outputs, gives_sizes)) {
    return true;
  }
  if (!node.op->is(Op::kTotal)) return false;
  if (ops::IsStructural(*node.op)) return true;
  const auto fixed = [&](Output from) {
    return graph.info(from).is_static() && !graph.info(from).integers;
  };
  return IsSized(graph, id) &&
         (node.op->is(Op::kChecksDims) || node.op->is(Op::kElementwise) ||
          std::ranges::all_of(node.inputs, fixed));
}

}  // namespace sluice
