// Losses over classes, by which a model scores given labels.

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"

namespace sluice::onnx {
namespace {

// The loss for the labels and the weights of classes that are inputs 1 and 2,
// given log-probabilities[batch, classes, ...].
Value Loss(NodeContext& n, Value log_probabilities) {
  enum { kMean, kSum, kNone };
  const Value zero = log_probabilities.Like(0);
  Value labels = n.input(1);
  n.Note(ExpectInteger(labels.info(), "the labels"));
  labels = Cast(labels, DType::kInt64);
  const Value counts =
      n.Has("ignore_index")
          ? Binary(ops::kNotEqual, labels, n.IntLiteral(n.Int("ignore_index")))
          : Fill(ShapeOf(labels), n.Scalar(DType::kBool, 1));
  labels = Select(counts, labels, labels.Like(0));
  const Value chosen =
      Squeeze(Binary(ops::kGatherElements({.axis = 1}), log_probabilities,
                     ExpandDims(labels, {1})),
              {1});
  const Value weights =
      n.has_input(2) ? Gather(n.input(2), labels) : zero.Like(1);
  const Value losses = Select(counts, Unary(ops::kNeg, chosen) * weights, zero);
  const int reduction = n.Choice("reduction", {"mean", "sum", "none"});
  if (reduction == kNone) return losses;
  const Value sum = Unary(ops::kReduceSum, losses);
  if (reduction == kSum) return sum;
  return sum / Unary(ops::kReduceSum, Select(counts, weights, zero));
}

absl::Status LowerNegativeLogLikelihoodLoss(NodeContext& n) {
  return n.Yield(Loss(n, n.input(0)));
}

absl::Status LowerSoftmaxCrossEntropyLoss(NodeContext& n) {
  const Value log_probabilities =
      Unary(ops::kLogSoftmax({.axis = 1}), n.input(0));
  return n.Yield({Loss(n, log_probabilities), log_probabilities});
}

}  // namespace

void AddLossLowerings(OpTable& table) {
  table.Add("NegativeLogLikelihoodLoss", LowerNegativeLogLikelihoodLoss);
  table.Add("SoftmaxCrossEntropyLoss", LowerSoftmaxCrossEntropyLoss);
}

}  // namespace sluice::onnx
