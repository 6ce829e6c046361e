// Ops that combine elements along axes.

#include "graph/ops/math/reduce.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

ops::ReduceAttrs KeepDims(NodeContext& n) {
  return {.keep_dims = n.Bool("keep_dims", false)};
}

Lowering Reduction(const OpWith<ops::ReduceAttrs>& op) {
  return [&op](NodeContext& n) {
    return n.Yield(n.Add(op(KeepDims(n)), n.inputs()));
  };
}

Lowering ArgExtreme(const OpWith<ops::ArgMaxAttrs>& op) {
  return [&op](NodeContext& n) {
    return n.Yield(
        n.Add(op({.dtype = n.Type("output_type", DType::kInt64)}), n.inputs()));
  };
}

Lowering Scan(const OpWith<ops::CumSumAttrs>& op) {
  return [&op](NodeContext& n) {
    return n.Yield(n.Add(op({.exclusive = n.Bool("exclusive", false),
                             .reverse = n.Bool("reverse", false)}),
                         n.inputs()));
  };
}

Lowering Search(bool right) {
  return [right](NodeContext& n) {
    return n.Yield(
        n.Add(ops::kSearchSorted(
                  {.right = right, .dtype = n.Type("out_type", DType::kInt32)}),
              n.inputs()));
  };
}

double LargestHalf(DType dtype) {
  return dtype == DType::kFloat16 ? 0x1.FFCp15 : 0x1.FEp127;
}

// An empty segment holds the last finite number of its dtype. As halves are
// computed in float32, `bound` brings it back to the last with this sign.
Lowering UnsortedExtreme(const Op& op, const Op& bound, double sign) {
  return [&op, &bound, sign](NodeContext& n) {
    const Value y = n.Add(op, n.inputs());
    if (!IsHalf(n.dtype(0))) return n.Yield(y);
    return n.Yield(Binary(bound, y, y.Like(sign * LargestHalf(n.dtype(0)))));
  };
}

absl::Status LowerEuclideanNorm(NodeContext& n) {
  const DType dtype = n.dtype(0);
  const auto cast = [&](Value x, DType to) {
    return IsFloat(dtype) ? x : Cast(x, to);
  };
  const Value x = IsComplex(dtype) ? Unary(ops::kAbs, n.input(0)) : n.input(0);
  const Value sum =
      Binary(ops::kReduceSum(KeepDims(n)), Unary(ops::kSquare, x), n.input(1));
  return n.Yield(cast(Unary(ops::kSqrt, cast(sum, DType::kFloat64)), dtype));
}

absl::Status LowerL2Loss(NodeContext& n) {
  const Value sum = Unary(ops::kReduceSum, n.Add(ops::kSquare, n.inputs()));
  return n.Yield(sum * 0.5);
}

absl::Status LowerTopK(NodeContext& n) {
  n.Ignore({"sorted"});  // without it, any order will do
  const Value k = n.op() == "TopK" ? n.IntLiteral(n.Int("k")) : n.input(1);
  return n.YieldAll(
      n.Add(ops::kTopK({.dtype = n.Type("index_type", DType::kInt32)}),
            {n.input(0), k}));
}

absl::Status LowerNthElement(NodeContext& n) {
  const Value count = n.input(1) + 1;
  const Value best = n.Add(ops::kTopK({.largest = n.Bool("reverse", false)}),
                           {n.input(0), count});
  return n.Yield(Gather(best, n.input(1), -1));
}

// A target is among the best k if fewer than k classes beat it.
absl::Status LowerInTopK(NodeContext& n) {
  const auto as_int64 = [&](Value x) { return Cast(x, DType::kInt64); };
  const Value scores = n.input(0);
  const Value k =
      n.op() == "InTopK" ? n.IntLiteral(n.Int("k")) : as_int64(n.input(2));
  const Value classes = Iota(Pick(ShapeOf(scores), 1));
  const Value is_target =
      Binary(ops::kEqual, classes, ExpandDims(as_int64(n.input(1)), {1}));
  const Value own =
      Binary(ops::kReduceSum({.keep_dims = true}),
             Select(is_target, scores, scores.Like(0)), n.IntLiteral(1));
  const Value better =
      Binary(ops::kReduceSum, as_int64(Binary(ops::kGreater, scores, own)),
             n.IntLiteral(1));
  const Value finite =
      Binary(ops::kReduceAll, Unary(ops::kIsFinite, scores), n.IntLiteral(1));
  const Value sound =
      Binary(ops::kLogicalAnd, finite,
             Binary(ops::kReduceAny, is_target, n.IntLiteral(1)));
  return n.Yield(
      Binary(ops::kLogicalAnd, sound, Binary(ops::kLess, better, k)));
}

absl::Status LowerDenseBincount(NodeContext& n) {
  return n.Yield(n.Add(ops::kBincount({.binary = n.Bool("binary_output", false),
                                       .by_row = true}),
                       n.inputs()));
}

// Values are compared with the boundaries as floats, unless they are doubles.
absl::Status LowerBucketize(NodeContext& n) {
  const DType common =
      n.dtype(0) == DType::kFloat64 ? n.dtype(0) : DType::kFloat32;
  const Value boundaries = n.Literal(Tensor::Vector(n.Floats("boundaries")));
  return n.Yield(
      Binary(ops::kSearchSorted({.right = true, .dtype = DType::kInt32}),
             Cast(boundaries, common), Cast(n.input(0), common)));
}

absl::Status LowerHistogram(NodeContext& n) {
  const auto real = [&](Value x) { return Cast(x, DType::kFloat64); };
  const Value low =
      n.Add(ops::kUnstack({.num_outputs = 2}), {real(n.input(1))});
  const Value bins = real(n.input(2));
  const Value width = (low.WithPort(1) - low) / bins;
  const Value position = (real(n.input(0)) - low) / width;

  const Value bin = Cast(n.Add(ops::kClip, {position, bins.Like(0), bins - 1}),
                         DType::kInt32);
  ASSIGN_OR_RETURN(const Tensor no_weights,
                   Tensor::Zeros(n.Type("dtype", DType::kInt32), {0}));
  return n.Yield(
      n.Add(ops::kBincount, {bin, n.input(2), n.Literal(no_weights)}));
}

}  // namespace

void AddReduceLowerings(LoweringTable& table) {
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
            UnsortedExtreme(ops::kSegmentMax, ops::kMaximum, -1));
  table.Add("UnsortedSegmentMin",
            UnsortedExtreme(ops::kSegmentMin, ops::kMinimum, 1));
  table.Add("SegmentMean", Direct(ops::kSegmentMean));
}

}  // namespace sluice::tensorflow
