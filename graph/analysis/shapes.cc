#include "graph/analysis/shapes.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "graph/core_ops.h"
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

class Inference {
 public:
  Inference(Graph& graph, const Frames& frames, Evaluator evaluate)
      : graph_(graph),
        frames_(frames),
        evaluate_(evaluate),
        never_(graph.size()) {
    for (Node& node : graph.nodes) {
      if (node.op == &ops::kConst || node.op == &ops::kLiteral) {
        budget_ += kWidening * node.attrs.As<ops::ConstAttrs>().value.bytes();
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

  TensorInfo Merged(NodeId id, int pass) const {
    TensorInfo merged{.never = true};
    for (const Output from : graph_[id].inputs)
      merged = Join(merged, graph_.info(from));
    if (IsLoopMerge(graph_, id)) {
      merged = Join(merged, graph_[id].outputs[0]);
      if (pass > kPatientPasses) merged = TensorInfo::Unranked(merged.dtype);
      if (pass > 2 * kPatientPasses) merged = {};
    }
    merged.value = nullptr;
    return merged;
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
    if (!valid || evaluate_ == nullptr) return;
    if (node.op == &ops::kSwitch) {
      DecideBranch(node);
    } else {
      Compute(node);
    }
  }

  void VisitMerge(NodeId id, int pass) {
    Node& node = graph_[id];
    node.outputs[0] = Merged(id, pass);
    node.outputs[1] = TensorInfo::Of(DType::kInt32, {});
    never_[id] = node.outputs[1].never = node.outputs[0].never;
    const auto possible = [&](Output from) { return !graph_.info(from).never; };
    if (evaluate_ && !IsLoopMerge(graph_, id) &&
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
    const auto known = [](const TensorInfo& info) {
      return info.value != nullptr;
    };
    const auto object = [](const TensorInfo& info) {
      return info.dtype == DType::kObject;
    };
    if (node.op->is(Op::kStateful) ||
        std::ranges::all_of(node.outputs, known) ||
        std::ranges::any_of(node.outputs, object)) {
      return;
    }
    std::vector<Tensor> values;
    size_t read = 0;
    for (const TensorInfo* input : inputs_) {
      if (!input->value) return;
      read += values.emplace_back(*input->value).bytes();
    }
    const size_t limit =
        std::min(std::max(kSmallResultBytes, kWidening * read), read + budget_);
    const auto results = evaluate_(*node.op, node.attrs, values, limit);
    if (!results.ok()) return;
    size_t written = 0;
    for (size_t i = 0; i < results->size(); ++i) {
      node.outputs[i] = TensorInfo::Constant((*results)[i]);
      written += (*results)[i].bytes();
    }
    if (written > read) budget_ -= std::min(budget_, written - read);
  }

  Graph& graph_;
  const Frames& frames_;
  const Evaluator evaluate_;
  std::vector<bool> never_;
  absl::flat_hash_set<Output> loop_tests_;
  size_t budget_ = kGrowthBudgetBytes;
  std::vector<const TensorInfo*> inputs_;
};

}  // namespace

std::vector<bool> InferShapes(Graph& graph, const Frames& frames,
                              Evaluator evaluate) {
  return Inference(graph, frames, evaluate).Run();
}

bool IsStatic(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  for (int i = 0; i < node.inputs.size(); ++i) {
    const TensorInfo& input = graph.info(node.inputs[i]);
    if (!input.is_static() ||
        (InMask(node.op->shape_inputs, i) && !input.value)) {
      return false;
    }
  }
  // A rule that has failed leaves no rank.
  return !node.outputs.empty() &&
         std::ranges::all_of(node.outputs, &TensorInfo::ranked);
}

bool IsHarmless(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op == &ops::kSwitch) {
    const TensorInfo& test = graph.info(node.inputs[1]);
    return test.dtype == DType::kBool && test.rank() == 0;
  }
  if (node.op->is(Op::kStateful) || node.op == &ops::kNextIteration)
    return false;
  const auto known = [](const TensorInfo& info) {
    return info.value != nullptr;
  };
  if (!node.outputs.empty() && std::ranges::all_of(node.outputs, known))
    return true;
  return node.op->is(Op::kTotal) &&
         (ops::IsStructural(*node.op) || IsStatic(graph, id));
}

}  // namespace sluice
