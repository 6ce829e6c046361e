// The gradients of dense layers, which a model needs to explain its answer or
// to derive forces from an energy.

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

// The derivative at x, or where the function's value is x.
using Derivative = Output (*)(const NodeContext& c, Output x);

Output Number(const NodeContext& c, double value) {
  return c.builder().Scalar(c.dtype(0), value);
}

// The gradient is input `gradient`, and x is the other one.
Lowering Chain(int gradient, Derivative derivative) {
  return [=](NodeContext& c) {
    return c.Emit(ops::kMul,
                  {c.input(gradient), derivative(c, c.input(1 - gradient))});
  };
}

// The same for a function of a real or complex number whose slope can be
// infinite, which a gradient of zero masks. Inputs: the value, the gradient.
Lowering MaskedChain(Derivative derivative) {
  return [=](NodeContext& c) {
    const Output y =
        IsComplex(c.dtype(0)) ? c.Add(ops::kConj, {c.input(0)}) : c.input(0);
    const Output zero = Number(c, 0);
    return c.Emit(ops::kSelect,
                  {c.Add(ops::kEqual, {c.input(1), zero}), zero,
                   c.Add(ops::kMul, {c.input(1), derivative(c, y)})});
  };
}

Output IsPositive(const NodeContext& c, Output x) {
  return c.Add(ops::kGreater, {x, Number(c, 0)});
}

Output TanhSlope(const NodeContext& c, Output y) {
  return c.Add(ops::kSub, {Number(c, 1), c.Add(ops::kSquare, {y})});
}

Output SigmoidSlope(const NodeContext& c, Output y) {
  return c.Add(ops::kMul, {y, c.Add(ops::kSub, {Number(c, 1), y})});
}

Output SqrtSlope(const NodeContext& c, Output y) {
  return c.Add(ops::kDiv, {Number(c, 0.5), y});
}

Output RsqrtSlope(const NodeContext& c, Output y) {
  return c.Add(ops::kMul, {c.Add(ops::kSquare, {y}),
                           c.Add(ops::kMul, {y, Number(c, -0.5)})});
}

Output ReciprocalSlope(const NodeContext& c, Output y) {
  return c.Add(ops::kNeg, {c.Add(ops::kSquare, {y})});
}

Output ReluSlope(const NodeContext& c, Output x) {
  return c.Add(ops::kCast, {IsPositive(c, x)}, {{"dtype", c.dtype(0)}});
}

Output LeakyReluSlope(const NodeContext& c, Output x) {
  return c.Add(ops::kSelect, {IsPositive(c, x), Number(c, 1),
                              Number(c, c.Float("alpha", 0.2F))});
}

Output EluSlope(const NodeContext& c, Output y) {
  const Output one = Number(c, 1);
  return c.Add(ops::kSelect, {c.Add(ops::kLess, {y, Number(c, 0)}),
                              c.Add(ops::kAdd, {y, one}), one});
}

Output SoftplusSlope(const NodeContext& c, Output x) {
  return c.Add(ops::kSigmoid, {x});
}

// For each of two shapes, the axes along which it is broadcast.
absl::Status LowerBroadcastAxes(NodeContext& c) {
  Builder& b = c.builder();
  const Output one = b.Scalar(c.dtype(0), 1);
  const auto length = [&](Output x) { return c.Add(ops::kShape, {x}); };
  const Output ones = c.Add(
      ops::kFill, {length(c.Add(ops::kBroadcastShapes, c.inputs())), one});
  const Output x = c.Add(ops::kBroadcastShapes, {c.input(0), ones});
  const Output y = c.Add(ops::kBroadcastShapes, {c.input(1), ones});
  const Output differ =
      c.Add(ops::kLogicalOr,
            {c.Add(ops::kReduceAny, {c.Add(ops::kNotEqual, {x, y})}),
             c.Add(ops::kNotEqual, {length(c.input(0)), length(c.input(1))})});
  Outputs outputs;
  for (const Output shape : {x, y}) {
    const Output spread =
        c.Add(ops::kLogicalAnd, {c.Add(ops::kEqual, {shape, one}), differ});
    const Output axes =
        c.Add(ops::kReshape, {c.Add(ops::kNonZero, {spread}), b.Ints({-1})});
    outputs.push_back(c.Add(ops::kCast, {axes}, {{"dtype", c.dtype(0)}}));
  }
  return c.SetOutputs(outputs);
}

}  // namespace

void AddGradientLowerings(LoweringTable& table) {
  table.Add("TanhGrad", Chain(1, TanhSlope));
  table.Add("SigmoidGrad", Chain(1, SigmoidSlope));
  table.Add("SqrtGrad", MaskedChain(SqrtSlope));
  table.Add("RsqrtGrad", MaskedChain(RsqrtSlope));
  table.Add("ReciprocalGrad", MaskedChain(ReciprocalSlope));
  table.Add("ReluGrad", Chain(0, ReluSlope));
  table.Add("LeakyReluGrad", Chain(0, LeakyReluSlope));
  table.Add("EluGrad", Chain(0, EluSlope));
  table.Add("SoftplusGrad", Chain(0, SoftplusSlope));
  table.Add("BroadcastGradientArgs", LowerBroadcastAxes, "r0 r1");
}

}  // namespace sluice::tensorflow
