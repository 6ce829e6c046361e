// The ops that give a graph its structure: sources and control flow. They have
// no kernels; the scheduler itself carries them out.

#ifndef GRAPH_CORE_OPS_H_
#define GRAPH_CORE_OPS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "graph/op.h"

namespace sluice::ops {

// () -> a fed tensor.
struct PlaceholderAttrs {
  TensorInfo type;
};
extern const OpWith<PlaceholderAttrs> kPlaceholder;

struct ConstAttrs {
  // `constant` has a value, a weight or integers.
  static ConstAttrs Of(const TensorInfo& constant);

  Tensor value;
  // For a float16 scalar that a lowering made up: the number that it meant.
  std::optional<float> unrounded;
  // In place of the value.
  std::shared_ptr<Weight> weight;
  // In place of the value's elements.
  Dims integers;
};

// () -> `value`. It joins a frame or a branch through control inputs.
extern const OpWith<ConstAttrs> kConst;

// () -> `value`. It belongs to no frame: any node may read it, and it is
// always live. It takes no control inputs.
extern const OpWith<ConstAttrs> kLiteral;

// (x) -> x.
extern const Op kIdentity;

// () -> (). Passes on the order and the deadness of its control inputs.
extern const Op kNoOp;

// () -> (). Like NoOp, but always live.
extern const Op kControlTrigger;

// (x, bool scalar) -> (x if false, x if true). The other output is dead.
extern const Op kSwitch;

// (x...) -> (a live input, its int32 position). Dead if all inputs are.
extern const Op kMerge;

// (x) -> x in a child frame.
struct EnterAttrs {
  std::string frame;
  bool constant = false;  // to reach every iteration, rather than the first
  int64_t parallel_iterations = 10;
};
extern const OpWith<EnterAttrs> kEnter;

// (x) -> x in the parent frame.
extern const Op kExit;

// (x) -> x in the next iteration.
extern const Op kNextIteration;

// Whether `op` is Switch, Merge, Enter, Exit, NextIteration or ControlTrigger.
bool IsControlFlow(const Op& op);

// Whether the scheduler carries `op` out with no kernel.
bool IsStructural(const Op& op);

}  // namespace sluice::ops

#endif  // GRAPH_CORE_OPS_H_
