// Ops that combine elements along axes.

#include "graph/ops/math/reduce.h"

#include "graph/core_ops.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

Attrs KeepDims(const NodeContext& c) {
  return {{"keep_dims", c.Bool("keep_dims")}};
}

Lowering Reduction(const Op& op) {
  return [&op](NodeContext& c) { return c.Emit(op, c.inputs(), KeepDims(c)); };
}

Lowering ArgExtreme(const Op& op) {
  return [&op](NodeContext& c) {
    return c.Emit(op, c.inputs(),
                  {{"dtype", c.Type("output_type", DType::kInt64)}});
  };
}

Lowering Scan(const Op& op) {
  return [&op](NodeContext& c) {
    return c.Emit(
        op, c.inputs(),
        {{"exclusive", c.Bool("exclusive")}, {"reverse", c.Bool("reverse")}});
  };
}

Lowering Search(bool right) {
  return [right](NodeContext& c) {
    return c.Emit(
        ops::kSearchSorted, c.inputs(),
        {{"right", right}, {"dtype", c.Type("out_type", DType::kInt32)}});
  };
}

constexpr double kLargestHalf = 65504;

// An empty segment holds the last finite number of its dtype. As float16 is
// computed in float32, `bound` brings it back to `limit`.
Lowering UnsortedExtreme(const Op& op, const Op& bound, double limit) {
  return [&op, &bound, limit](NodeContext& c) {
    const Output y = c.Add(op, c.inputs());
    if (c.dtype(0) != DType::kFloat16) return c.SetOutput(y);
    return c.Emit(bound, {y, c.builder().Scalar(DType::kFloat16, limit)});
  };
}

absl::Status LowerEuclideanNorm(NodeContext& c) {
  const DType dtype = c.dtype(0);
  const auto cast = [&](Output x, DType to) {
    return IsFloat(dtype) ? x : c.Add(ops::kCast, {x}, {{"dtype", to}});
  };
  const Output x =
      IsComplex(dtype) ? c.Add(ops::kAbs, {c.input(0)}) : c.input(0);
  const Output sum = c.Add(ops::kReduceSum,
                           {c.Add(ops::kSquare, {x}), c.input(1)}, KeepDims(c));
  return c.SetOutput(
      cast(c.Add(ops::kSqrt, {cast(sum, DType::kFloat64)}), dtype));
}

absl::Status LowerL2Loss(NodeContext& c) {
  const Output sum = c.Add(ops::kReduceSum, {c.Add(ops::kSquare, c.inputs())});
  return c.Emit(ops::kMul, {sum, c.builder().Scalar(c.dtype(0), 0.5)});
}

absl::Status LowerTopK(NodeContext& c) {
  c.Ignore({"sorted"});  // without it, any order will do
  const Output k = c.Has("k") ? c.builder().Int(c.Int("k")) : c.input(1);
  return c.Emit(ops::kTopK, {c.input(0), k},
                {{"dtype", c.Type("index_type", DType::kInt32)}});
}

absl::Status LowerNthElement(NodeContext& c) {
  Builder& b = c.builder();
  const Output count = c.Add(ops::kAdd, {c.input(1), b.Scalar(c.dtype(1), 1)});
  const Output best =
      c.Add(ops::kTopK, {c.input(0), count}, {{"largest", c.Bool("reverse")}});
  return c.Emit(ops::kGather, {best, c.input(1)}, {{"axis", -1}});
}

// A target is among the best k if fewer than k classes beat it.
absl::Status LowerInTopK(NodeContext& c) {
  Builder& b = c.builder();
  const auto as_int64 = [&](Output x) {
    return c.Add(ops::kCast, {x}, {{"dtype", DType::kInt64}});
  };
  const Output scores = c.input(0);
  const Output k = c.Has("k") ? b.Int(c.Int("k")) : as_int64(c.input(2));
  const Output classes = c.Add(
      ops::kRange,
      {b.Int(0), c.Add(ops::kGather, {c.Add(ops::kShape, {scores}), b.Int(1)}),
       b.Int(1)});
  const Output is_target = c.Add(
      ops::kEqual,
      {classes, c.Add(ops::kExpandDims, {as_int64(c.input(1)), b.Int(1)})});
  const Output own =
      c.Add(ops::kReduceSum,
            {c.Add(ops::kSelect, {is_target, scores, b.Scalar(c.dtype(0), 0)}),
             b.Int(1)},
            {{"keep_dims", true}});
  const Output better =
      c.Add(ops::kReduceSum,
            {as_int64(c.Add(ops::kGreater, {scores, own})), b.Int(1)});
  const Output finite =
      c.Add(ops::kReduceAll, {c.Add(ops::kIsFinite, {scores}), b.Int(1)});
  const Output sound =
      c.Add(ops::kLogicalAnd,
            {finite, c.Add(ops::kReduceAny, {is_target, b.Int(1)})});
  return c.Emit(ops::kLogicalAnd, {sound, c.Add(ops::kLess, {better, k})});
}

// The outputs are the loss and its gradient. `product` is Mul or MulNoNan.
absl::Status CrossEntropy(NodeContext& c, Output logits, Output labels,
                          const Op& product) {
  const Output logs = c.Add(ops::kLogSoftmax, {logits});
  const Output sum = c.Add(
      ops::kReduceSum, {c.Add(product, {logs, labels}), c.builder().Int(-1)});
  return c.SetOutputs({c.Add(ops::kNeg, {sum}),
                       c.Add(ops::kSub, {c.Add(ops::kExp, {logs}), labels})});
}

// The logits broadcast against the labels before they are normalised.
absl::Status LowerCrossEntropy(NodeContext& c) {
  const Output logits =
      c.Add(ops::kBroadcastTo, {c.input(0), c.Add(ops::kShape, {c.input(1)})},
            {{"two_way", true}});
  return CrossEntropy(c, logits, c.input(1), ops::kMul);
}

absl::Status LowerSparseCrossEntropy(NodeContext& c) {
  Builder& b = c.builder();
  const Output classes =
      c.Add(ops::kSqueeze, {c.Add(ops::kShape, {c.input(0)}, {{"start", -1}})});
  const Output labels = c.Add(
      ops::kOneHot,
      {c.input(1), classes, b.Scalar(c.dtype(0), 1), b.Scalar(c.dtype(0), 0)});
  c.Add(ops::kAssert,
        {c.Add(ops::kCast, {c.Add(ops::kReduceSum, {labels, b.Int(-1)})},
               {{"dtype", DType::kBool}})},
        {{"message", "a label is out of range"}});
  return CrossEntropy(c, c.input(0), labels, ops::kMulNoNan);
}

absl::Status LowerLocalResponseNorm(NodeContext& c) {
  const int64_t radius = c.Int("depth_radius", 5);
  return c.Emit(ops::kLocalResponseNorm, c.inputs(),
                {{"before", radius},
                 {"after", radius},
                 {"bias", c.Float("bias", 1)},
                 {"alpha", c.Float("alpha", 1)},
                 {"beta", c.Float("beta", 0.5)}});
}

absl::Status LowerDenseBincount(NodeContext& c) {
  return c.Emit(ops::kBincount, c.inputs(),
                {{"binary", c.Bool("binary_output")}, {"by_row", true}});
}

// Values are compared with the boundaries as floats, unless they are doubles.
absl::Status LowerBucketize(NodeContext& c) {
  const Attrs common{
      {"dtype", c.dtype(0) == DType::kFloat64 ? c.dtype(0) : DType::kFloat32}};
  const Output boundaries =
      c.builder().Literal(Tensor::Vector(c.Floats("boundaries")));
  return c.Emit(ops::kSearchSorted,
                {c.Add(ops::kCast, {boundaries}, common),
                 c.Add(ops::kCast, {c.input(0)}, common)},
                {{"right", true}, {"dtype", DType::kInt32}});
}

absl::Status LowerHistogram(NodeContext& c) {
  Builder& b = c.builder();
  const auto real = [&](Output x) {
    return c.Add(ops::kCast, {x}, {{"dtype", DType::kFloat64}});
  };
  const Output low = c.Add(ops::kUnstack, {real(c.input(1))},
                           {{"axis", 0}, {"num_outputs", 2}});
  const Output bins = real(c.input(2));
  const Output width =
      c.Add(ops::kDiv, {c.Add(ops::kSub, {low.WithPort(1), low}), bins});
  const Output position =
      c.Add(ops::kDiv, {c.Add(ops::kSub, {real(c.input(0)), low}), width});
  const Output last = c.Add(ops::kSub, {bins, b.Scalar(DType::kFloat64, 1)});
  const Output bin =
      c.Add(ops::kCast,
            {c.Add(ops::kClip, {position, b.Scalar(DType::kFloat64, 0), last})},
            {{"dtype", DType::kInt32}});
  ASSIGN_OR_RETURN(const Tensor no_weights,
                   Tensor::Zeros(c.Type("dtype", DType::kInt32), {0}));
  return c.Emit(ops::kBincount, {bin, c.input(2), b.Literal(no_weights)});
}

}  // namespace

void AddReductionLowerings(LoweringTable& table) {
  table.Add("Sum", Reduction(ops::kReduceSum));
  table.Add("Mean", Reduction(ops::kReduceMean));
  table.Add("Prod", Reduction(ops::kReduceProd));
  table.Add("Max", Reduction(ops::kReduceMax));
  table.Add("Min", Reduction(ops::kReduceMin));
  table.Add("All", Reduction(ops::kReduceAll));
  table.Add("Any", Reduction(ops::kReduceAny));
  table.Add("EuclideanNorm", LowerEuclideanNorm);
  table.Add("L2Loss", LowerL2Loss);
  table.Add("ArgMax", ArgExtreme(ops::kArgMax));
  table.Add("ArgMin", ArgExtreme(ops::kArgMin));
  table.Add("Cumsum", Scan(ops::kCumSum));
  table.Add("Cumprod", Scan(ops::kCumProd));

  table.Add("Softmax", Direct(ops::kSoftmax));
  table.Add("LogSoftmax", Direct(ops::kLogSoftmax));
  table.Add("SoftmaxCrossEntropyWithLogits", LowerCrossEntropy,
            "loss backprop");
  table.Add("SparseSoftmaxCrossEntropyWithLogits", LowerSparseCrossEntropy,
            "loss backprop");
  table.Add("LRN", LowerLocalResponseNorm);

  for (const std::string version : {"", "V2"}) {
    table.Add("TopK" + version, LowerTopK, "values indices");
    table.Add("InTopK" + version, LowerInTopK);
  }
  table.Add("NthElement", LowerNthElement);
  table.Add("LowerBound", Search(false));
  table.Add("UpperBound", Search(true));
  table.Add("Bucketize", LowerBucketize);
  table.Add("Bincount", Direct(ops::kBincount));
  table.Add("HistogramFixedWidth", LowerHistogram);
  table.Add("DenseBincount", LowerDenseBincount);

  for (const Op* op : {&ops::kSegmentSum, &ops::kSegmentProd, &ops::kSegmentMax,
                       &ops::kSegmentMin}) {
    table.Add(op->name, Direct(*op));
  }
  table.Add("UnsortedSegmentSum", Direct(ops::kSegmentSum));
  table.Add("UnsortedSegmentProd", Direct(ops::kSegmentProd));
  table.Add("UnsortedSegmentMax",
            UnsortedExtreme(ops::kSegmentMax, ops::kMaximum, -kLargestHalf));
  table.Add("UnsortedSegmentMin",
            UnsortedExtreme(ops::kSegmentMin, ops::kMinimum, kLargestHalf));
  table.Add("SegmentMean", Direct(ops::kSegmentMean));
  table.Add("MatrixDeterminant", Direct(ops::kDeterminant));
}

}  // namespace sluice::tensorflow
