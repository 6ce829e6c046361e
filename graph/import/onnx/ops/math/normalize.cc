// Normalisations and softmax.

#include "graph/ops/math/normalize.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/quantized/quantize.h"

namespace sluice::onnx {
namespace {

float Epsilon(LoweringContext& n) { return n.Float("epsilon", 1e-5F); }

// The dtype in which statistics of x are taken.
DType WideType(Value x) {
  return x.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

Value Mean(Value x, Value axes) {
  return Binary(ops::kReduceMean({.keep_dims = true}), x, axes);
}

// 1 / sqrt(variance + epsilon), of values whose mean is taken as 0.
Value InverseDeviation(Value centered, Value axes, float epsilon) {
  return Unary(ops::kRsqrt,
               Mean(Unary(ops::kSquare, centered), axes) + epsilon);
}

// Statistics are taken in float32 at least, whatever the node would settle for.
void IgnoreStashType(NodeContext& n) { n.Ignore({"stash_type"}); }

// Before opset 14, the outputs for the statistics are what asks for it.
absl::Status RefuseTraining(NodeContext& n) {
  for (int i = 1; n.opset() < 14 && i < n.num_outputs(); ++i) {
    if (n.has_output(i)) return Unsupported("training mode: output ", i);
  }
  if (n.opset() < 7 && !n.Bool("is_test", true)) {
    return Unsupported("training mode: is_test is 0");
  }
  if (n.Bool("training_mode", false)) return Unsupported("training_mode 1");
  return absl::OkStatus();
}

// A Mul and an Add, which fold into a convolution or product before them.
absl::Status LowerBatchNormalization(NodeContext& n) {
  RETURN_IF_ERROR(RefuseTraining(n));
  n.Ignore({"momentum"});  // only training updates the statistics
  const Value x = n.input(0);
  const auto parameter = [&](int i) { return Cast(n.input(i), WideType(x)); };
  const Value factor =
      parameter(1) / Unary(ops::kSqrt, parameter(4) + Epsilon(n));
  const Value offset = parameter(2) - parameter(3) * factor;
  const auto per_channel = [&](Value values) {
    values = Cast(values, x.dtype());
    const bool shaped = !n.Bool("spatial", true) || x.rank() == 1;
    return shaped ? values : AlongAxis(values, x, 1);
  };
  const Value scaled = x * per_channel(factor);
  return n.Yield(scaled + per_channel(offset));
}

absl::Status LowerInstanceNormalization(NodeContext& n) {
  const Value x = n.input(0);
  return n.Yield(
      n.Add(ops::kLayerNorm({.axis = 2, .epsilon = Epsilon(n)}),
            {x, AlongAxis(n.input(1), x, 1), AlongAxis(n.input(2), x, 1)}));
}

// x is channels first.
Value NormalizeGroups(Value x, int64_t groups, Value scale, Value bias) {
  LoweringContext& n = x.node();
  if (groups < 1) n.Note(Invalid("there must be a group, not ", groups));
  // [batch, group, channel, position]. Scale and bias hold one value for each
  // group until opset 21, and then one for each channel; this shape suits both.
  const Value count = n.IntsLiteral({groups});
  const Value grouped = Reshape(
      x,
      Concat({DimAt(x, 0), count, DimAt(x, 1) / count, n.IntsLiteral({-1})}));
  const Value y = n.Add(ops::kLayerNorm({.axis = 2, .epsilon = Epsilon(n)}),
                        {grouped, Reshape(scale, {groups, -1, 1}),
                         Reshape(bias, {groups, -1, 1})});
  return Reshape(y, ShapeOf(x));
}

absl::Status LowerGroupNormalization(NodeContext& n) {
  IgnoreStashType(n);
  return n.Yield(
      NormalizeGroups(n.input(0), n.Int("num_groups"), n.input(1), n.input(2)));
}

absl::Status LowerLayerNormalization(NodeContext& n) {
  IgnoreStashType(n);
  const Value x = n.input(0);
  const int64_t axis = n.Int("axis", -1);
  Outputs inputs = {x, n.input(1)};
  if (n.has_input(2)) inputs.push_back(n.input(2));
  const Value y =
      n.Add(ops::kLayerNorm({.axis = axis, .epsilon = Epsilon(n)}), inputs);
  if (!n.wants(1) && !n.wants(2)) return n.Yield(y);
  const Value wide = Cast(x, n.Type("stash_type", DType::kFloat32));
  const Value axes = AxesFrom(x, axis);
  const Value mean = Mean(wide, axes);
  return n.Yield({y, mean, InverseDeviation(wide - mean, axes, Epsilon(n))});
}

absl::Status LowerRmsNormalization(NodeContext& n) {
  IgnoreStashType(n);
  const Value x = n.input(0);
  const Value scale = n.input(1);
  // The result has the dtype of the scale, in which x itself may not fit.
  const DType wider = DTypeSize(x.dtype()) > DTypeSize(scale.dtype())
                          ? x.dtype()
                          : scale.dtype();
  const int64_t axis = n.Int("axis", -1);
  const Value y = Cast(
      Binary(
          ops::kLayerNorm({.axis = axis, .epsilon = Epsilon(n), .rms = true}),
          Cast(x, wider), Cast(scale, wider)),
      scale.dtype());
  if (!n.wants(1)) return n.Yield(y);  // only ONNX Runtime's form has another
  const Value inverse =
      InverseDeviation(Cast(x, WideType(x)), AxesFrom(x, axis), Epsilon(n));
  return n.Yield({y, Cast(inverse, DType::kFloat32)});
}

absl::Status LowerLpNormalization(NodeContext& n) {
  const Value x = n.input(0);
  const int64_t p = n.Int("p", 2);
  if (p != 1 && p != 2) return Invalid("p must be 1 or 2, not ", p);
  const Value sum = Binary(ops::kReduceSum({.keep_dims = true}),
                           Unary(p == 1 ? ops::kAbs : ops::kSquare, x),
                           n.IntLiteral(n.Int("axis", -1)));
  return n.Yield(
      Binary(ops::kDivNoNan, x, p == 1 ? sum : Unary(ops::kSqrt, sum)));
}

absl::Status LowerMeanVarianceNormalization(NodeContext& n) {
  const Value x = n.input(0);
  // The two flags are those of the experimental op, before opset 9.
  Value axes = n.Bool("across_channels", false) ? n.IntsLiteral({0, 1, 2, 3})
                                                : n.IntsLiteral({0, 2, 3});
  if (n.Has("axes")) {
    const absl::Span<const int64_t> given = n.IntsOrNone("axes");
    axes = given.empty() ? AxesFrom(x, 0) : n.IntsLiteral(given);
  }
  const Value centered = x - Mean(x, axes);
  if (!n.Bool("normalize_variance", true)) return n.Yield(centered);
  const Value variance = Mean(Unary(ops::kSquare, centered), axes);
  const float epsilon = n.Float("epsilon", 1e-9F);
  return n.Yield(centered / (Unary(ops::kSqrt, variance) + epsilon));
}

absl::Status LowerLrn(NodeContext& n) {
  const int64_t size = n.Int("size");
  if (size < 1) return Invalid("the size must be positive, not ", size);
  return n.Yield(
      n.Add(ops::kLocalResponseNorm(
                {.axis = 1,
                 .before = (size - 1) / 2,
                 .after = size / 2,
                 .bias = n.Float("bias", 1),
                 .alpha = n.Float("alpha", 1e-4F) / static_cast<double>(size),
                 .beta = n.Float("beta", 0.75F)}),
            n.inputs()));
}

template <const auto& kOp>
absl::Status LowerSoftmax(NodeContext& n) {
  // Before opset 13, it takes all axes from `axis` on as one.
  const bool flattens = n.opset() < 13;
  const int64_t axis = n.Int("axis", flattens ? 1 : -1);
  const int rank = n.input(0).rank();
  if (axis == -1 || (rank > 0 && axis == rank - 1)) {
    return n.Yield(n.Add(kOp, n.inputs()));
  }
  return n.Yield(n.Add(kOp({.axis = axis, .to_end = flattens}), n.inputs()));
}

absl::Status LowerNormalizer(NodeContext& n) {
  const Value x = Cast(n.input(0), DType::kFloat32);
  const auto reduce = [&](const OpWith<ops::ReduceAttrs>& op, Value terms) {
    return Binary(op({.keep_dims = true}), terms, n.IntLiteral(-1));
  };
  const int kind = n.Choice("norm", {"MAX", "L1", "L2"});
  const Value norm = kind == 0 ? reduce(ops::kReduceMax, x)
                     : kind == 1
                         ? reduce(ops::kReduceSum, Unary(ops::kAbs, x))
                         : Unary(ops::kSqrt, reduce(ops::kReduceSum, x * x));
  const Value is_zero = Binary(ops::kEqual, norm, x.Like(0));
  return n.Yield(x / Select(is_zero, x.Like(1), norm));
}

// The ops that ONNX Runtime's optimisers fuse a normalisation into.

float FusedEpsilon(LoweringContext& n) { return n.Float("epsilon", 1e-12F); }

template <bool kRms>
absl::Status LowerSkipNormalization(NodeContext& n) {
  constexpr int kBias = kRms ? 3 : 4;
  const Value x = n.has_input(kBias) ? n.input(0) + n.input(kBias) : n.input(0);
  const Value sum = x + n.input(1);
  Outputs inputs = {sum, n.input(2)};
  if (!kRms && n.has_input(3)) inputs.push_back(n.input(3));
  const Value y =
      n.Add(ops::kLayerNorm({.epsilon = FusedEpsilon(n), .rms = kRms}), inputs);
  if (!n.wants(1) && !n.wants(2)) return n.Yield({y, Output(), Output(), sum});
  const Value wide = Cast(sum, DType::kFloat32);
  const Value axis = n.IntLiteral(-1);
  const Value mean =
      kRms ? Fill(Concat({ShapeOf(sum, 0, -1), n.IntsLiteral({1})}),
                  wide.Like(0))
           : Mean(wide, axis);
  return n.Yield(
      {y, mean, InverseDeviation(wide - mean, axis, FusedEpsilon(n)), sum});
}

enum EmbeddingInput {
  kWords,
  kSegments,
  kWordTable,
  kPositionTable,
  kSegmentTable,
  kGamma,
  kBeta,
  kMask,
  kPositions,
  // Instead of the last, the quantised op has a scale and then a zero point for
  // each input from kWordTable to kBeta.
  kFirstScale = kPositions,
  kFirstZero = kFirstScale + 5
};

template <bool kQuantized>
absl::Status LowerEmbedLayerNormalization(NodeContext& n) {
  n.Ignore({"mask_index_type"});  // ONNX Runtime's CPU kernel has one type
  // Without segment ids, no row of their table is read.
  n.IgnoreInput(kSegmentTable);
  if (kQuantized) n.IgnoreInputs(kFirstScale, 10);
  const auto floats = [&](Value stored, int i) {
    if (!kQuantized) return stored;
    return n.Add(ops::kDequantize,
                 {stored, AsScalar(n.input(kFirstScale + i - kWordTable)),
                  AsScalar(n.input(kFirstZero + i - kWordTable))});
  };
  const auto rows = [&](int table, Value ids) {
    return floats(Gather(n.input(table), ids), table);
  };
  const Value words = n.input(kWords);
  const Value positions = !kQuantized && n.has_input(kPositions)
                              ? n.input(kPositions)
                              : Iota(DimAt(words, 1));
  Value sum = rows(kWordTable, words) + rows(kPositionTable, positions);
  if (n.has_input(kSegments))
    sum = sum + rows(kSegmentTable, n.input(kSegments));
  Outputs inputs = {sum, floats(n.input(kGamma), kGamma)};
  if (n.has_input(kBeta)) inputs.push_back(floats(n.input(kBeta), kBeta));
  const Value y = n.Add(ops::kLayerNorm({.epsilon = FusedEpsilon(n)}), inputs);

  Value lengths = Fill(DimAt(words, 0), n.Scalar(DType::kInt32, 0));
  if (n.has_input(kMask)) {
    const Value mask = n.input(kMask);
    const Value counts = Binary(ops::kEqual, mask, mask.Like(1));
    lengths =
        Binary(ops::kReduceSum, Cast(counts, DType::kInt32), n.IntLiteral(1));
  }
  return n.Yield({y, lengths, sum});
}

// GroupNorm, and SkipGroupNorm, which adds a skip and a bias to the image
// first.
template <bool kSkips>
absl::Status LowerFusedGroupNorm(NodeContext& n) {
  enum { kX, kScale, kOffset, kSkip, kBias };
  const bool channels_last = n.Bool("channels_last", true);
  Value sum = channels_last ? ToChannelsFirst(n.input(kX), 4) : n.input(kX);
  if (kSkips) {
    if (!channels_last) return Unsupported("channels_last 0");
    // A matrix has a row for each image.
    const Value skip = n.input(kSkip);
    const Value space = Slice(
        Concat({n.IntsLiteral({1, 1}), ShapeOf(skip, 1, -1)}), 0, -2, kToEnd);
    Value added =
        Reshape(skip, Concat({DimAt(skip, 0), space, DimAt(skip, -1)}));
    if (n.has_input(kBias)) added = added + n.input(kBias);
    sum = ToChannelsFirst(n.input(kX) + added, 4);
  }
  Value y =
      NormalizeGroups(sum, n.Int("groups"), Cast(n.input(kScale), sum.dtype()),
                      Cast(n.input(kOffset), sum.dtype()));
  const int64_t activation = n.Int("activation");
  if (activation != 0 && activation != 1) {
    return Unsupported("activation ", activation);
  }
  if (activation == 1) y = Unary(ops::kSwish, y);
  if (!channels_last) return n.Yield(y);
  return n.Yield({ToChannelsLast(y, 4), ToChannelsLast(sum, 4)});
}

}  // namespace

void AddNormalizeLowerings(OpTable& table) {
  table.Add("BatchNormalization", LowerBatchNormalization);
  table.Add("GroupNormalization", LowerGroupNormalization);
  table.Add("InstanceNormalization", LowerInstanceNormalization);
  table.Add("LRN", LowerLrn);
  table.Add("LayerNormalization", LowerLayerNormalization);
  table.Add("LogSoftmax", LowerSoftmax<ops::kLogSoftmax>);
  table.Add("LpNormalization", LowerLpNormalization);
  table.Add("MeanVarianceNormalization", LowerMeanVarianceNormalization);
  table.Add("RMSNormalization", LowerRmsNormalization);
  // ONNX Runtime's optimiser writes this into the default domain.
  table.Add("SimplifiedLayerNormalization", LowerRmsNormalization);
  table.Add("Softmax", LowerSoftmax<ops::kSoftmax>);
  table.Add("ai.onnx.ml.Normalizer", LowerNormalizer);
  table.Add("com.microsoft.EmbedLayerNormalization",
            LowerEmbedLayerNormalization<false>);
  table.Add("com.microsoft.GroupNorm", LowerFusedGroupNorm<false>);
  table.Add("com.microsoft.QEmbedLayerNormalization",
            LowerEmbedLayerNormalization<true>);
  table.Add("com.microsoft.SkipGroupNorm", LowerFusedGroupNorm<true>);
  table.Add("com.microsoft.SkipLayerNormalization",
            LowerSkipNormalization<false>);
  table.Add("com.microsoft.SkipSimplifiedLayerNormalization",
            LowerSkipNormalization<true>);
}

}  // namespace sluice::onnx
