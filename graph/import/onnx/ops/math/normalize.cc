// Normalisations and softmax.

#include "graph/ops/math/normalize.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::onnx {
namespace {

float Epsilon(NodeContext& n) { return n.Float("epsilon", 1e-5F); }

// The dtype in which statistics of x are taken.
DType WideType(Value x) {
  return x.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

Value Mean(Value x, Value axes) {
  return Binary(ops::kReduceMean({.keep_dims = true}), x, axes);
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

absl::Status LowerGroupNormalization(NodeContext& n) {
  IgnoreStashType(n);
  const Value x = n.input(0);
  const int64_t groups = n.Int("num_groups");
  if (groups < 1) return Invalid("there must be a group, not ", groups);
  // [batch, group, channel, position]. Scale and bias hold one value for each
  // group until opset 21, and then one for each channel; this shape suits both.
  const Value count = n.IntsLiteral({groups});
  const Value grouped = Reshape(
      x,
      Concat({DimAt(x, 0), count, DimAt(x, 1) / count, n.IntsLiteral({-1})}));
  const Value y = n.Add(ops::kLayerNorm({.axis = 2, .epsilon = Epsilon(n)}),
                        {grouped, Reshape(n.input(1), {groups, -1, 1}),
                         Reshape(n.input(2), {groups, -1, 1})});
  return n.Yield(Reshape(y, ShapeOf(x)));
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
  const Value variance = Mean(Unary(ops::kSquare, wide - mean), axes);
  return n.Yield({y, mean, Unary(ops::kRsqrt, variance + Epsilon(n))});
}

absl::Status LowerRmsNormalization(NodeContext& n) {
  IgnoreStashType(n);
  const Value x = n.input(0);
  const Value scale = n.input(1);
  // The result has the dtype of the scale, in which x itself may not fit.
  const DType wider = DTypeSize(x.dtype()) > DTypeSize(scale.dtype())
                          ? x.dtype()
                          : scale.dtype();
  const Value y = Binary(
      ops::kLayerNorm(
          {.axis = n.Int("axis", -1), .epsilon = Epsilon(n), .rms = true}),
      Cast(x, wider), Cast(scale, wider));
  return n.Yield(Cast(y, scale.dtype()));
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

// With the scale that is input i, and unless `rms` the bias that follows it.
Value Normalize(Value x, int i, bool rms) {
  LoweringContext& n = x.node();
  Outputs inputs = {x, n.input(i)};
  if (!rms && n.has_input(i + 1)) inputs.push_back(n.input(i + 1));
  return n.Add(
      ops::kLayerNorm({.epsilon = n.Float("epsilon", 1e-12F), .rms = rms}),
      inputs);
}

template <bool kRms>
absl::Status LowerSkipNormalization(NodeContext& n) {
  constexpr int kBias = kRms ? 3 : 4;
  const Value x = n.has_input(kBias) ? n.input(0) + n.input(kBias) : n.input(0);
  const Value sum = x + n.input(1);
  return n.Yield({Normalize(sum, 2, kRms), Output(), Output(), sum});
}

absl::Status LowerEmbedLayerNormalization(NodeContext& n) {
  n.Ignore({"mask_index_type"});  // ONNX Runtime's CPU kernel has one type
  n.IgnoreInput(4);  // without segment ids, no row of the table is read
  const Value words = n.input(0);
  const Value positions = n.has_input(8) ? n.input(8) : Iota(DimAt(words, 1));
  Value sum = Gather(n.input(2), words) + Gather(n.input(3), positions);
  if (n.has_input(1)) sum = sum + Gather(n.input(4), n.input(1));
  Value lengths = Fill(DimAt(words, 0), n.Scalar(DType::kInt32, 0));
  if (n.has_input(7)) {
    const Value counts = Binary(ops::kEqual, n.input(7), n.input(7).Like(1));
    lengths =
        Binary(ops::kReduceSum, Cast(counts, DType::kInt32), n.IntLiteral(1));
  }
  return n.Yield({Normalize(sum, 5, /*rms=*/false), lengths, sum});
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
            LowerEmbedLayerNormalization);
  table.Add("com.microsoft.SkipLayerNormalization",
            LowerSkipNormalization<false>);
  table.Add("com.microsoft.SkipSimplifiedLayerNormalization",
            LowerSkipNormalization<true>);
}

}  // namespace sluice::onnx
