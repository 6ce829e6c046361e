// Ops that fail a run on purpose.

#ifndef GRAPH_OPS_CONTROL_ASSERTION_H_
#define GRAPH_OPS_CONTROL_ASSERTION_H_

#include <cstdint>
#include <string>

#include "graph/op.h"

namespace sluice::ops {

// (bool condition, details...) -> (). Fails the run unless every element of
// the condition is true, and shows the message and the details.
struct AssertAttrs {
  std::string message;
};
extern const OpWith<AssertAttrs> kAssert;

// (anything...) -> tensors that never come. It stands for a node that is wrong,
// in a branch that may never be taken.
struct FailAttrs {
  std::string message;
  int64_t num_outputs = 1;
};
extern const OpWith<FailAttrs> kFail;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONTROL_ASSERTION_H_
