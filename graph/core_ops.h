// Sources, control flow and assertions. Only Assert and Fail have kernels; the
// scheduler itself carries out the rest.

#ifndef GRAPH_CORE_OPS_H_
#define GRAPH_CORE_OPS_H_

#include "graph/op.h"

namespace sluice::ops {

// () -> a fed tensor. Attrs: dtype; shape, absent if the rank is unknown.
extern const Op kPlaceholder;

// () -> attr `value`. It joins a frame or a branch through control inputs.
extern const Op kConst;

// () -> attr `value`. It belongs to no frame: any node may read it, and it is
// always live. It takes no control inputs.
extern const Op kLiteral;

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

// (x) -> x in a child frame. Attrs: frame, its name; constant, to reach every
// iteration rather than the first; parallel_iterations.
extern const Op kEnter;

// (x) -> x in the parent frame.
extern const Op kExit;

// (x) -> x in the next iteration.
extern const Op kNextIteration;

// (bool condition, details...) -> (). Fails the run unless every element of
// the condition is true, and shows attr `message` and the details.
extern const Op kAssert;

// (anything...) -> attr `num_outputs` tensors. Fails with attr `message`. It
// stands for a node that is wrong, in a branch that may never be taken.
extern const Op kFail;

// Whether `op` is Switch, Merge, Enter, Exit, NextIteration or ControlTrigger.
bool IsControlFlow(const Op& op);

// Whether the scheduler carries `op` out with no kernel.
bool IsStructural(const Op& op);

}  // namespace sluice::ops

#endif  // GRAPH_CORE_OPS_H_
