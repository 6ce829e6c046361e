// Softmax and its losses, and local and batch normalisation.

#include "graph/ops/math/normalize.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/math/channels.h"
#include "graph/ops/array/array.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

// The outputs are the loss and its gradient. `product` is Mul or MulNoNan.
absl::Status CrossEntropy(NodeContext& n, Value logits, Value labels,
                          const Op& product) {
  const Value logs = Unary(ops::kLogSoftmax, logits);
  const Value sum =
      Binary(ops::kReduceSum, Binary(product, logs, labels), n.IntLiteral(-1));
  return n.Yield({Unary(ops::kNeg, sum), Unary(ops::kExp, logs) - labels});
}

// The logits broadcast against the labels before they are normalised.
absl::Status LowerCrossEntropy(NodeContext& n) {
  const Value logits = Binary(ops::kBroadcastTo({.two_way = true}), n.input(0),
                              ShapeOf(n.input(1)));
  return CrossEntropy(n, logits, n.input(1), ops::kMul);
}

absl::Status LowerSparseCrossEntropy(NodeContext& n) {
  const Value classes = Unary(ops::kSqueeze, ShapeOf(n.input(0), -1));
  const Value labels = n.Add(
      ops::kOneHot,
      {n.input(1), classes, n.Scalar(n.dtype(0), 1), n.Scalar(n.dtype(0), 0)});
  n.Add(
      ops::kAssert({.message = "a label is out of range"}),
      {Cast(Binary(ops::kReduceSum, labels, n.IntLiteral(-1)), DType::kBool)});
  return CrossEntropy(n, n.input(0), labels, ops::kMulNoNan);
}

absl::Status LowerLocalResponseNorm(NodeContext& n) {
  const int64_t radius = n.Int("depth_radius", 5);
  return n.Yield(n.Add(ops::kLocalResponseNorm({.before = radius,
                                                .after = radius,
                                                .bias = n.Float("bias", 1),
                                                .alpha = n.Float("alpha", 1),
                                                .beta = n.Float("beta", 0.5)}),
                       n.inputs()));
}

struct Channels {
  Value scale;
  Value offset;
  Value mean;
  Value variance;
};

// A Mul and an Add, whose other operands fold if the channels' values are
// constants. Half-precision images have single-precision values.
Value Normalize(NodeContext& n, const Channels& channels, float epsilon) {
  const DType dtype = channels.mean.dtype();
  const Value padded = channels.variance + epsilon;
  const Value factor = Unary(ops::kRsqrt, padded) * channels.scale;
  const Value shift = channels.offset - channels.mean * factor;
  const Value scaled = Cast(n.input(0), dtype) * PerChannel(n, factor);
  return Cast(scaled + PerChannel(n, shift), n.dtype(0));
}

// Normalises by the batch's own moments, and updates the running ones.
absl::Status LowerTrainingBatchNorm(NodeContext& n, float epsilon, float rate) {
  const DType dtype = n.dtype(1);
  // All axes but that of the channels.
  const Value rank = Unary(ops::kRank, n.input(0));
  const Value axes =
      IsChannelsFirst(n)
          ? Concat(
                {n.IntsLiteral({0}),
                 n.Add(ops::kRange, {n.IntLiteral(2), rank, n.IntLiteral(1)})})
          : Iota(rank - 1);
  const Value x = Cast(n.input(0), dtype);
  const Value mean = Binary(ops::kReduceMean, x, axes);
  const Value variance =
      Binary(ops::kReduceMean,
             Binary(ops::kSquaredDifference, x, PerChannel(n, mean)), axes);

  const Value one = n.Scalar(dtype, 1);
  const Value count =
      Cast(Unary(ops::kReduceProd, Gather(ShapeOf(x), axes)), dtype);
  const Value unbiased =
      variance * count / Binary(ops::kMaximum, count - one, one);
  const auto blend = [&](Value old, Value now) {
    if (rate == 1) return now;
    return old * (1 - rate) + now * rate;
  };
  return n.Yield(
      {Normalize(n, {n.input(1), n.input(2), mean, variance}, epsilon),
       blend(n.input(3), mean), blend(n.input(4), unbiased), mean, variance,
       mean});
}

// The last three outputs are scratch values for the gradient.
absl::Status LowerBatchNorm(NodeContext& n) {
  const float epsilon = n.Float("epsilon", 1e-4F);
  const float rate = n.Float("exponential_avg_factor", 1);
  if (n.Bool("is_training", true)) {
    return LowerTrainingBatchNorm(n, epsilon, rate);
  }
  const Channels channels{n.input(1), n.input(2), n.input(3), n.input(4)};
  return n.Yield({Normalize(n, channels, epsilon), channels.mean,
                  channels.variance, channels.mean, channels.variance,
                  channels.mean});
}

absl::Status LowerGlobalNormalization(NodeContext& n) {
  Value scale = n.input(4);
  if (!n.Bool("scale_after_normalization")) {
    scale = n.Scalar(n.dtype(1), 1);
  }
  return n.Yield(Normalize(n, {scale, n.input(3), n.input(1), n.input(2)},
                           n.Float("variance_epsilon")));
}

}  // namespace

void AddNormalizeLowerings(LoweringTable& table) {
  table.Add("Softmax", Direct(ops::kSoftmax));
  table.Add("LogSoftmax", Direct(ops::kLogSoftmax));
  table.Add("SoftmaxCrossEntropyWithLogits", LowerCrossEntropy,
            "loss backprop");
  table.Add("SparseSoftmaxCrossEntropyWithLogits", LowerSparseCrossEntropy,
            "loss backprop");
  table.Add("LRN", LowerLocalResponseNorm);
  for (const std::string version : {"", "V2", "V3"}) {
    table.Add("FusedBatchNorm" + version, LowerBatchNorm,
              "y batch_mean batch_variance reserve_space_1 reserve_space_2 "
              "reserve_space_3");
  }
  table.Add("BatchNormWithGlobalNormalization", LowerGlobalNormalization);
}

}  // namespace sluice::tensorflow
