// The element-wise ops into which ONNX Runtime's optimiser for diffusion models
// folds a bias.

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

absl::Status LowerBiasAdd(NodeContext& n) {
  const Value biased = n.input(0) + n.input(1);
  return n.Yield(biased + n.input(2));
}

// The second half of the features gates the first.
absl::Status LowerBiasSplitGelu(NodeContext& n) {
  const Value halves = Unary(ops::kSplit({.axis = -1, .num_outputs = 2}),
                             n.input(0) + n.input(1));
  return n.Yield(halves * Unary(ops::kGelu, halves.WithPort(1)));
}

}  // namespace

void AddBiasedLowerings(OpTable& table) {
  table.Add("com.microsoft.BiasAdd", LowerBiasAdd);
  table.Add("com.microsoft.BiasSplitGelu", LowerBiasSplitGelu);
}

}  // namespace sluice::onnx
