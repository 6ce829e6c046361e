// Sees through arithmetic with scalar constants, so that a pattern matches
// however an exporter ordered and grouped it.

#ifndef GRAPH_PASSES_REWRITES_POLYNOMIAL_H_
#define GRAPH_PASSES_REWRITES_POLYNOMIAL_H_

#include <array>
#include <optional>

#include "graph/passes/rewriter.h"

namespace sluice {

// The value of input `input` of a node of two inputs, if it is one float32 that
// leaves the shape of the other input as it is.
std::optional<double> ScalarOperand(const Rewriter& r, const Node& node,
                                    int input);

// Whether `output` is a float32 constant without NaNs and infinities.
bool IsFiniteConstant(const Rewriter& r, Output output);

// If `product` is a Mul of `one`, its other input; otherwise invalid.
Output OtherFactor(const Rewriter& r, Output product, Output one);

// A tensor and a scalar that goes with it, mostly as a factor.
struct Scaled {
  double factor;
  Output base;
};

// Undoes one negation, or one multiplication or division by a scalar.
std::optional<Scaled> Unscale(const Rewriter& r, const Scaled& scaled);

// A cubic in one float32 tensor, of that tensor's shape.
struct Polynomial {
  using Coefficients = std::array<double, 4>;  // the constant first

  // Whether it has these coefficients, as nearly as models write them.
  bool Is(const Coefficients& expected) const;

  Output variable;
  Coefficients coefficients = {};
};

// Expands at most `depth` levels of arithmetic, down to `variable` or, if that
// is invalid, as far as possible. It refuses what could cancel or overflow, and
// so treat an infinity differently from its expansion.
std::optional<Polynomial> Expand(const Rewriter& r, Output output, int depth,
                                 Output variable = {});

// Whether two constants differ by no more than float32 rounding explains.
bool NearlyEqual(double a, double b);

// Replaces `root`, and removes what only it needed. The Rewriter alone would
// keep the divisions and powers, since those can fail on integers.
void ReplaceArithmetic(Rewriter& r, NodeId root, Output replacement);

}  // namespace sluice

#endif  // GRAPH_PASSES_REWRITES_POLYNOMIAL_H_
