// The element-wise work that a product or a convolution has absorbed:
//
//   activation(product * scale + bias + residual)
//
// The scale and the bias have one value for each element of the result's last
// dimension, and the residual has the result's shape. Those that are present
// follow the op's own inputs, in that order. An integer product that has all
// its own and a scale gives float32, and may absorb the rest too.
//
// It is the work of the fusion passes; importers emit plain Mul and Add nodes.

#ifndef GRAPH_OPS_LINALG_EPILOGUE_H_
#define GRAPH_OPS_LINALG_EPILOGUE_H_

#include <cstdint>
#include <optional>

#include "graph/op.h"
#include "graph/ops/linalg/activation.h"

namespace sluice::ops {

struct EpilogueAttrs {
  // An integer product may end with a Quantize by a scale of 1, unless it has a
  // residual or an activation other than a clamp.
  struct Quantized {
    DType dtype = DType::kUint8;
    int32_t zero = 0;
  };

  bool empty() const {
    return !scale && !bias && !residual && activation.kind == Activation::kNone;
  }

  bool scale = false;
  bool bias = false;
  bool residual = false;
  Activation activation;
  std::optional<Quantized> quantized;
};

// An epilogue, and the positions of its operands among a node's inputs.
struct PlacedEpilogue : EpilogueAttrs {
  static constexpr int kAbsent = -1;

  int scale_input() const { return scale ? first_input : kAbsent; }
  int bias_input() const { return bias ? first_input + scale : kAbsent; }
  int residual_input() const {
    return residual ? first_input + scale + bias : kAbsent;
  }
  int num_inputs() const { return first_input + scale + bias + residual; }

  int first_input = 2;
};

// The last step of a shape rule: checks the epilogue against output 0.
absl::Status CheckEpilogue(const PlacedEpilogue& epilogue,
                           ShapeContext& context);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_EPILOGUE_H_
