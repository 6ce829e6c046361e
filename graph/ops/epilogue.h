// The element-wise work that a float32 MatMul or Conv has absorbed:
//
//   activation(product * scale + bias + residual)
//
// The scale and the bias have one value for each element of the result's last
// dimension, and the residual has the result's shape. Those that are present
// follow the op's two inputs, in that order.

#ifndef GRAPH_OPS_EPILOGUE_H_
#define GRAPH_OPS_EPILOGUE_H_

#include "graph/attrs.h"
#include "graph/op.h"
#include "graph/ops/activation.h"

namespace sluice::ops {

struct EpilogueAttrs {
  static constexpr int kAbsent = -1;
  static constexpr int kFirstInput = 2;

  static EpilogueAttrs From(const Attrs& attrs);
  void WriteTo(Attrs& attrs) const;

  // Positions among the node's inputs.
  int scale_input() const { return scale ? kFirstInput : kAbsent; }
  int bias_input() const { return bias ? kFirstInput + scale : kAbsent; }
  int residual_input() const {
    return residual ? kFirstInput + scale + bias : kAbsent;
  }
  int num_inputs() const { return kFirstInput + scale + bias + residual; }

  bool empty() const {
    return num_inputs() == kFirstInput && activation.kind == Activation::kNone;
  }

  bool scale = false;
  bool bias = false;
  bool residual = false;
  Activation activation;
};

// The last step of a shape rule: checks the epilogue against output 0.
absl::Status CheckEpilogue(ShapeContext& context);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_EPILOGUE_H_
