#include "graph/import/onnx/expressions.h"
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
  return Binary(ops::kReduceMean, x, axes, {{"keep_dims", true}});
}

// Statistics are taken in float32 at least, whatever the node would settle for.
void IgnoreStashType(NodeContext& n) { n.Ignore({"stash_type"}); }

// Before opset 14, the outputs for the statistics are what asks for it.
bool IsTraining(NodeContext& n) {
  for (int i = 1; n.opset() < 14 && i < n.num_outputs(); ++i) {
    if (n.has_output(i)) return true;
  }
  return n.Bool("training_mode");
}

// A Mul and an Add, which fold into a convolution or product before them.
absl::Status LowerBatchNormalization(NodeContext& n) {
  if (IsTraining(n)) return Unsupported("training mode");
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
      n.Add(ops::kLayerNorm,
            {x, AlongAxis(n.input(1), x, 1), AlongAxis(n.input(2), x, 1)},
            {{"axis", 2}, {"epsilon", Epsilon(n)}}));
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
      x, Concat({Dim(x, 0), count, Dim(x, 1) / count, n.IntsLiteral({-1})}));
  const Value y = n.Add(ops::kLayerNorm,
                        {grouped, Reshape(n.input(1), {groups, -1, 1}),
                         Reshape(n.input(2), {groups, -1, 1})},
                        {{"axis", 2}, {"epsilon", Epsilon(n)}});
  return n.Yield(Reshape(y, ShapeOf(x)));
}

absl::Status LowerLayerNormalization(NodeContext& n) {
  IgnoreStashType(n);
  const Value x = n.input(0);
  const int64_t axis = n.Int("axis", -1);
  Outputs inputs = {x, n.input(1)};
  if (n.has_input(2)) inputs.push_back(n.input(2));
  const Value y =
      n.Add(ops::kLayerNorm, inputs, {{"axis", axis}, {"epsilon", Epsilon(n)}});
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
      ops::kLayerNorm, Cast(x, wider), Cast(scale, wider),
      {{"axis", n.Int("axis", -1)}, {"epsilon", Epsilon(n)}, {"rms", true}});
  return n.Yield(Cast(y, scale.dtype()));
}

absl::Status LowerLpNormalization(NodeContext& n) {
  const Value x = n.input(0);
  const int64_t p = n.Int("p", 2);
  if (p != 1 && p != 2) return Invalid("p must be 1 or 2, not ", p);
  const Value sum =
      Binary(ops::kReduceSum, Unary(p == 1 ? ops::kAbs : ops::kSquare, x),
             n.IntLiteral(n.Int("axis", -1)), {{"keep_dims", true}});
  return n.Yield(
      Binary(ops::kDivNoNan, x, p == 1 ? sum : Unary(ops::kSqrt, sum)));
}

absl::Status LowerMeanVarianceNormalization(NodeContext& n) {
  const Value x = n.input(0);
  // The two flags are those of the experimental op, before opset 9.
  Value axes = n.Bool("across_channels") ? n.IntsLiteral({0, 1, 2, 3})
                                         : n.IntsLiteral({0, 2, 3});
  if (n.Has("axes")) axes = n.IntsLiteral(n.Ints("axes"));
  const Value centered = x - Mean(x, axes);
  if (!n.Bool("normalize_variance", true)) return n.Yield(centered);
  const Value variance = Mean(Unary(ops::kSquare, centered), axes);
  return n.Yield(centered / (Unary(ops::kSqrt, variance) + 1e-9));
}

absl::Status LowerLrn(NodeContext& n) {
  const int64_t size = n.Int("size");
  if (size < 1) return Invalid("the size must be positive, not ", size);
  return n.Yield(
      n.Add(ops::kLocalResponseNorm, n.inputs(),
            {{"axis", 1},
             {"before", (size - 1) / 2},
             {"after", size / 2},
             {"bias", n.Float("bias", 1)},
             {"alpha", n.Float("alpha", 1e-4F) / static_cast<double>(size)},
             {"beta", n.Float("beta", 0.75F)}}));
}

}  // namespace

void AddNormalizationLowerings(OpTable& table) {
  table.Add("BatchNormalization", LowerBatchNormalization, 7);
  table.Add("GroupNormalization", LowerGroupNormalization);
  table.Add("InstanceNormalization", LowerInstanceNormalization);
  table.Add("LRN", LowerLrn);
  table.Add("LayerNormalization", LowerLayerNormalization);
  table.Add("LpNormalization", LowerLpNormalization);
  table.Add("MeanVarianceNormalization", LowerMeanVarianceNormalization);
  table.Add("RMSNormalization", LowerRmsNormalization);
  // ONNX Runtime's optimiser writes this into the default domain.
  table.Add("SimplifiedLayerNormalization", LowerRmsNormalization);
}

}  // namespace sluice::onnx
