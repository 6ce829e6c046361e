// Joins element-wise ops on large float32 tensors, so that what passes between
// them stays in the first-level cache. Results do not change.

#include <algorithm>
#include <vector>

#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/elementwise_chain.h"
#include "graph/passes/rewriter.h"

namespace sluice {
namespace {

// Up to 1 MB a tensor, separate ops measured as fast as a chain. At 4 MB a
// chain saved a tenth, and at 16 MB a third.
constexpr int64_t kLeastElements = 1 << 19;
// A size that varies may be far above its nominal one. Below this, a chain's
// own cost would show.
constexpr int64_t kLeastNominalElements = 1 << 12;

bool IsLarge(const TensorInfo& info) {
  const Dim count = info.count();
  return count.nominal() >=
         (count.is_number() ? kLeastElements : kLeastNominalElements);
}

bool IsScalarConstant(const Rewriter& r, Output output) {
  return r.value(output) != nullptr && r.value(output)->rank() == 0;
}

bool IsStep(const Rewriter& r, Output output) {
  const Node* node = r.Match(output);
  if (node == nullptr || r.info(output).dtype != DType::kFloat32 ||
      !ops::CanBeChainStep(*node->op) || !IsLarge(r.info(output))) {
    return false;
  }
  // Then the chain's rule checks all that this one would.
  if (!std::ranges::all_of(node->inputs,
                           [&](Output x) { return r.info(x).has_shape(); })) {
    return false;
  }
  return node->op != &ops::kClip || (IsScalarConstant(r, node->inputs[1]) &&
                                     IsScalarConstant(r, node->inputs[2]));
}

absl::Span<const Output> OperandsOf(const Node& node) {
  return absl::MakeSpan(node.inputs)
      .first(node.op == &ops::kClip ? 1 : node.inputs.size());
}

// Nodes of one shape, of which only the first is read from outside.
struct Chain {
  // Makes `member` the earliest step. It must be an input, or the first.
  void Absorb(const Rewriter& r, Output member) {
    inputs.erase(std::remove(inputs.begin(), inputs.end(), member),
                 inputs.end());
    members.push_back(member);
    for (const Output operand : OperandsOf(r.node(member.node))) {
      if (std::ranges::count(inputs, operand) == 0) inputs.push_back(operand);
    }
  }

  bool CanAbsorb(const Rewriter& r, Output input) const {
    if (!IsStep(r, input) ||
        !Coincide(r.info(input).dims, r.info(members[0]).dims) ||
        !r.LiveTogether(input, members[0])) {
      return false;
    }
    int64_t uses = 0;
    for (const Output member : members) {
      uses += std::ranges::count(r.node(member.node).inputs, input);
    }
    return uses == r.CountUses(input.node) &&
           inputs.size() - 1 + OperandsOf(r.node(input.node)).size() <=
               ops::kMaxChainInputs;
  }

  std::vector<ops::ChainStep> Steps(const Rewriter& r) const {
    Edges values = inputs;
    values.insert(values.end(), members.rbegin(), members.rend());
    const auto number = [&](Output value) {
      return static_cast<int>(std::ranges::find(values, value) -
                              values.begin());
    };
    std::vector<ops::ChainStep> steps;
    for (const Output member : absl::MakeSpan(values).subspan(inputs.size())) {
      const Node& node = r.node(member.node);
      ops::ChainStep& step = steps.emplace_back();
      step = {
          node.op,
          {number(OperandsOf(node).front()), number(OperandsOf(node).back())},
          ops::ActivationParameters(*node.op, node.attrs)};
      if (node.op == &ops::kClip) {
        step.parameters = {*r.value(node.inputs[1])->data<float>(),
                           *r.value(node.inputs[2])->data<float>()};
      }
    }
    return steps;
  }

  std::vector<Output> members;  // consumers first
  Edges inputs;
};

}  // namespace

void FuseElementwise(Rewriter& r) {
  for (auto id = r.order().rbegin(); id != r.order().rend(); ++id) {
    const Output root = {*id, 0};
    if (!IsStep(r, root)) continue;
    Chain chain;
    chain.Absorb(r, root);
    while (chain.members.size() < ops::kMaxChainSteps) {
      const auto next = std::ranges::find_if(chain.inputs, [&](Output input) {
        return chain.CanAbsorb(r, input);
      });
      if (next == chain.inputs.end()) break;
      chain.Absorb(r, *next);
    }
    if (chain.members.size() == 1) continue;
    r.Replace(root, r.Add(ops::kElementwiseChain({chain.Steps(r)}),
                          chain.inputs, *id));
    for (const Output member : chain.members) r.Erase(member.node);
  }
}

}  // namespace sluice
