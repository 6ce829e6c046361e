// Several element-wise ops as one, which passes over memory once.

#ifndef GRAPH_OPS_MATH_ELEMENTWISE_CHAIN_H_
#define GRAPH_OPS_MATH_ELEMENTWISE_CHAIN_H_

#include <array>
#include <vector>

#include "graph/op.h"

namespace sluice::ops {

inline constexpr int kMaxChainInputs = 6;
inline constexpr int kMaxChainSteps = 12;

struct ChainStep {
  const Op* op = nullptr;
  // The inputs are numbered first, and then the results of the steps. An op of
  // one input names it twice.
  std::array<int, 2> operands = {};
  // The attributes of an activation, or the bounds of Clip.
  std::array<double, 2> parameters = {};
};

// (float32 x...) -> the result of the last step. The inputs broadcast.
struct ElementwiseChainAttrs {
  std::vector<ChainStep> steps;
};
extern const OpWith<ElementwiseChainAttrs> kElementwiseChain;

bool CanBeChainStep(const Op& op);

// The attributes of LeakyRelu, Elu or HardSigmoid in order; zeros for other
// ops.
std::array<double, 2> ActivationParameters(const Op& op, const Attrs& attrs);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_MATH_ELEMENTWISE_CHAIN_H_
