// Element-wise ops.

#include "graph/ops/math/elementwise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/base/limits.h"
#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// y, shaped so that its first axis broadcasts along `axis` of x. If its other
// axes do not fit behind that, it stays as it is.
Value AlignedAt(Value y, Value x, int64_t axis) {
  LoweringContext& n = x.node();
  if (x.rank() >= 0 && y.rank() >= 0) {
    Shape ones(std::max<int64_t>(x.rank() - axis - y.rank(), 0));
    std::iota(ones.begin(), ones.end(), y.rank());
    return ones.empty() ? y : ExpandDims(y, ones);
  }
  const Value count =
      Unary(ops::kRelu,
            Unary(ops::kRank, x) - Unary(ops::kRank, y) - n.IntLiteral(axis));
  return Reshape(y,
                 Concat({ShapeOf(y), Fill(AsVector(count), n.IntLiteral(1))}));
}

// Input 1. Before opset 7 an attribute may say where it meets input 0. Without
// that, or with -1 as in Caffe2, their last axes meet as they do today.
Value SecondOperand(NodeContext& n) {
  const Value y = n.input(1);
  if (n.opset() >= 7) return y;
  const int64_t axis = n.Int("axis", -1);
  if (!n.Bool("broadcast", false) || axis == -1) return y;
  if (axis < 0 || axis > kMaxRank) {
    n.Note(Invalid("axis ", axis, " is out of range"));
    return y;
  }
  return AlignedAt(y, n.input(0), axis);
}

template <const auto& kOp>
absl::Status LowerBinary(NodeContext& n) {
  return n.Yield(Binary(kOp, n.input(0), SecondOperand(n)));
}

// Before opset 7 a vector of slopes has one for each channel.
absl::Status LowerPRelu(NodeContext& n) {
  const Value x = n.input(0);
  const Value slope = n.input(1);
  return n.Yield(
      Binary(ops::kPRelu, x, n.opset() < 7 ? AlignedAt(slope, x, 1) : slope));
}

// Combines any number of inputs from left to right.
template <const auto& kOp>
Value Fold(NodeContext& n) {
  Value result = n.input(0);
  for (int i = 1; i < n.num_inputs(); ++i) {
    result = Binary(kOp, result, n.input(i));
  }
  return result;
}

template <const auto& kOp>
absl::Status LowerVariadic(NodeContext& n) {
  return n.Yield(Fold<kOp>(n));
}

absl::Status LowerMean(NodeContext& n) {
  return n.Yield(Fold<ops::kAdd>(n) / n.num_inputs());
}

// The exponent may be of another dtype than the base, and is not rounded to it.
absl::Status LowerPow(NodeContext& n) {
  const Value base = n.input(0);
  const Value exponent = SecondOperand(n);
  const bool in_doubles =
      exponent.dtype() == DType::kFloat64 ||
      (IsInteger(base.dtype()) && IsFloat(exponent.dtype()));
  const DType dtype = in_doubles ? DType::kFloat64 : base.dtype();
  return n.Yield(
      Cast(Binary(ops::kPow, Cast(base, dtype), Cast(exponent, dtype)),
           base.dtype()));
}

absl::Status LowerMod(NodeContext& n) {
  if (n.Bool("fmod", false)) return LowerAs<ops::kTruncateMod>(n);
  const Value y = n.input(1);
  const Value rest = Binary(ops::kFloorMod, n.input(0), y);
  if (!IsFloat(y.dtype())) return n.Yield(rest);
  // Even a zero has the sign of the divisor.
  const Value zero = y.Like(0);
  return n.Yield(Select(Binary(ops::kEqual, rest, zero), zero / y, rest));
}

absl::Status LowerBitShift(NodeContext& n) {
  const bool right = n.Choice("direction", {"LEFT", "RIGHT"}) == 1;
  const Value x = n.input(0);
  const Value count = n.input(1);
  const Op& shift = right ? ops::kShiftRight : ops::kShiftLeft;
  // Our shifts stop one bit short of the width.
  const Value most =
      x.Like(8.0 * static_cast<double>(DTypeSize(x.dtype())) - 1);
  const Value emptied = Binary(shift, Binary(shift, x, most), x.Like(1));
  const Value within = Binary(ops::kLessEqual, Cast(count, DType::kUint64),
                              Cast(most, DType::kUint64));
  return n.Yield(Select(within, Binary(shift, x, count), emptied));
}

absl::Status LowerIsInf(NodeContext& n) {
  const Value x = n.input(0);
  const bool negative = n.Bool("detect_negative", true);
  const bool positive = n.Bool("detect_positive", true);
  if (negative && positive) return n.Yield(Unary(ops::kIsInf, x));
  if (!negative && !positive) return n.Yield(Binary(ops::kLess, x, x));
  return n.Yield(
      Binary(ops::kEqual, x, x.Like(positive ? kInfinity : -kInfinity)));
}

absl::Status LowerClip(NodeContext& n) {
  const Value x = n.input(0);
  // A bound that is left out is the furthest finite number. That of float16 is
  // none, since it is computed in float32.
  const auto bound = [&](int i, const char* name,
                         double sign) -> std::optional<Value> {
    if (n.has_input(i)) return AsScalar(n.input(i));
    if (n.Has(name)) return x.Like(n.Float(name));
    if (x.dtype() == DType::kFloat32) {
      return x.Like(sign * std::numeric_limits<float>::max());
    }
    if (x.dtype() == DType::kFloat64) {
      return x.Like(sign * std::numeric_limits<double>::max());
    }
    return std::nullopt;
  };
  const std::optional<Value> low = bound(1, "min", -1);
  const std::optional<Value> high = bound(2, "max", 1);
  if (low && high) return n.Yield(n.Add(ops::kClip, {x, *low, *high}));
  if (low) return n.Yield(Binary(ops::kMaximum, x, *low));
  return n.Yield(high ? Binary(ops::kMinimum, x, *high) : x);
}

absl::Status LowerLeakyRelu(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kLeakyRelu({.alpha = n.Float("alpha", 0.01F)}), n.inputs()));
}

absl::Status LowerElu(NodeContext& n) {
  return n.Yield(n.Add(ops::kElu({.alpha = n.Float("alpha", 1)}), n.inputs()));
}

absl::Status LowerSelu(NodeContext& n) {
  return n.Yield(n.Add(ops::kElu({.alpha = n.Float("alpha", 1.67326319F),
                                  .scale = n.Float("gamma", 1.05070102F)}),
                       n.inputs()));
}

absl::Status LowerCelu(NodeContext& n) {
  const Value x = n.input(0);
  const float alpha = n.Float("alpha", 1);
  return n.Yield(Select(Binary(ops::kLess, x, x.Like(0)),
                        Unary(ops::kExpm1, x / alpha) * alpha, x));
}

absl::Status LowerHardSigmoid(NodeContext& n) {
  return n.Yield(n.Add(ops::kHardSigmoid({.alpha = n.Float("alpha", 0.2F),
                                          .beta = n.Float("beta", 0.5F)}),
                       n.inputs()));
}

absl::Status LowerThresholdedRelu(NodeContext& n) {
  const Value x = n.input(0);
  return n.Yield(Select(Binary(ops::kGreater, x, x.Like(n.Float("alpha", 1))),
                        x, x.Like(0)));
}

absl::Status LowerShrink(NodeContext& n) {
  const DType dtype = n.input(0).dtype();
  const Value x = Cast(n.input(0), IsFloat(dtype) ? dtype : DType::kFloat64);
  const float bias = n.Float("bias", 0);
  const float limit = n.Float("lambd", 0.5F);
  const Value high =
      Select(Binary(ops::kGreater, x, x.Like(limit)), x - bias, x.Like(0));
  return n.Yield(Cast(
      Select(Binary(ops::kLess, x, x.Like(-limit)), x + bias, high), dtype));
}

absl::Status LowerMish(NodeContext& n) {
  const Value x = n.input(0);
  return n.Yield(x * Unary(ops::kTanh, Unary(ops::kSoftplus, x)));
}

Value Gelu(Value x) {
  const bool by_tanh = x.node().Choice("approximate", {"none", "tanh"}) == 1;
  return Unary(by_tanh ? ops::kGeluTanh : ops::kGelu, x);
}

absl::Status LowerGelu(NodeContext& n) { return n.Yield(Gelu(n.input(0))); }

Value Swish(Value x, float alpha) {
  return alpha == 1 ? Unary(ops::kSwish, x)
                    : x * Unary(ops::kSigmoid, x * alpha);
}

absl::Status LowerSwish(NodeContext& n) {
  return n.Yield(Swish(n.input(0), n.Float("alpha", 1)));
}

// Input 1 times a gate, which must have its shape.
absl::Status YieldGated(NodeContext& n, Value gate) {
  const Value x = n.input(1);
  if (gate.rank() >= 0 && x.rank() >= 0) {
    n.Note(ops::MergeShapes(gate.info().dims, x.info().dims, "the shapes")
               .status());
  }
  return n.Yield(gate * x);
}

absl::Status LowerGeGlu(NodeContext& n) {
  return YieldGated(n, Gelu(n.input(0)));
}

absl::Status LowerSwiGlu(NodeContext& n) {
  return YieldGated(n, Swish(n.input(0), n.Float("alpha", 1)));
}

absl::Status LowerQuickGelu(NodeContext& n) {
  return n.Yield(Swish(n.input(0), n.Float("alpha", 1.702F)));
}

template <const auto& kOp>
absl::Status LowerBiased(NodeContext& n) {
  return n.Yield(
      Unary(kOp, n.has_input(1) ? n.input(0) + n.input(1) : n.input(0)));
}

// These apply only to 8-bit floats, which are refused.
void IgnoreNarrowing(NodeContext& n) { n.Ignore({"saturate", "round_mode"}); }

absl::Status LowerCast(NodeContext& n) {
  IgnoreNarrowing(n);
  return n.Yield(RoundTo(n.input(0), n.Type("to")));
}

absl::Status LowerCastLike(NodeContext& n) {
  if (n.is_four_bit(1)) {
    return Unsupported(IsSignedInteger(n.input(1).dtype()) ? "type int4"
                                                           : "type uint4");
  }
  IgnoreNarrowing(n);
  return n.Yield(RoundTo(n.input(0), n.input(1).dtype()));
}

absl::Status LowerBitCast(NodeContext& n) {
  const DType dtype = n.Type("to");
  if (DTypeSize(dtype) != DTypeSize(n.input(0).dtype())) {
    return Invalid(NameOf(n.input(0).dtype()), " and ", NameOf(dtype),
                   " differ in size");
  }
  return n.Yield(n.Add(ops::kBitcast({.dtype = dtype}), n.inputs()));
}

// Doubles stay as they are, so that what is close together stays apart.
Value WideInput(NodeContext& n) {
  const Value x = n.input(0);
  return x.dtype() == DType::kFloat64 ? x : Cast(x, DType::kFloat32);
}

// One value for each feature, or one for all.
template <typename T>
Value PerFeature(NodeContext& n, absl::Span<const T> values) {
  return n.Literal(values.size() == 1 ? Tensor::Scalar(values[0])
                                      : Tensor::Vector(values));
}

absl::Status LowerScaler(NodeContext& n) {
  Value x = WideInput(n);
  const auto parameter = [&](const char* name) {
    return Cast(PerFeature(n, n.FloatsOrNone(name)), x.dtype());
  };
  if (n.Has("offset")) x = x - parameter("offset");
  if (n.Has("scale")) x = x * parameter("scale");
  return n.Yield(Cast(x, DType::kFloat32));
}

absl::Status LowerBinarizer(NodeContext& n) {
  const Value x = WideInput(n);
  const Value above = Binary(ops::kGreater, x, x.Like(n.Float("threshold", 0)));
  return n.Yield(Cast(above, n.input(0).dtype()));
}

absl::Status LowerImputer(NodeContext& n) {
  const Value x = n.input(0);
  const bool floats = IsFloat(x.dtype());
  // Only those for the dtype of x apply.
  n.Ignore(
      {"replaced_value_int64", "imputed_value_floats", "imputed_value_int64s"});
  const float replaced = n.Float("replaced_value_float", 0);
  const Value missing =
      floats && std::isnan(replaced)
          ? Unary(ops::kIsNan, x)
          : Binary(ops::kEqual, x,
                   floats ? x.Like(replaced)
                          : Cast(n.IntLiteral(n.Int("replaced_value_int64", 0)),
                                 x.dtype()));
  const Value imputed =
      floats ? PerFeature(n, n.FloatsOrNone("imputed_value_floats"))
             : PerFeature(n, n.IntsOrNone("imputed_value_int64s"));
  return n.Yield(Select(missing, Cast(imputed, x.dtype()), x));
}

}  // namespace

void AddElementwiseLowerings(OpTable& table) {
  table.Add("Abs", LowerAs<ops::kAbs>);
  table.Add("Acos", LowerAs<ops::kAcos>);
  table.Add("Acosh", LowerAs<ops::kAcosh>);
  table.Add("Add", LowerBinary<ops::kAdd>);
  table.Add("And", LowerBinary<ops::kLogicalAnd>);
  table.Add("Asin", LowerAs<ops::kAsin>);
  table.Add("Asinh", LowerAs<ops::kAsinh>);
  table.Add("Atan", LowerAs<ops::kAtan>);
  table.Add("Atanh", LowerAs<ops::kAtanh>);
  table.Add("BitCast", LowerBitCast);
  table.Add("BitShift", LowerBitShift);
  table.Add("BitwiseAnd", LowerAs<ops::kBitwiseAnd>);
  table.Add("BitwiseNot", LowerAs<ops::kBitwiseNot>);
  table.Add("BitwiseOr", LowerAs<ops::kBitwiseOr>);
  table.Add("BitwiseXor", LowerAs<ops::kBitwiseXor>);
  table.Add("Cast", LowerCast, 6);
  table.Add("CastLike", LowerCastLike);
  table.Add("Ceil", LowerAs<ops::kCeil>);
  table.Add("Celu", LowerCelu);
  table.Add("Clip", LowerClip);
  table.Add("Cos", LowerAs<ops::kCos>);
  table.Add("Cosh", LowerAs<ops::kCosh>);
  table.Add("Div", LowerBinary<ops::kDiv>);
  table.Add("Elu", LowerElu);
  table.Add("Equal", LowerBinary<ops::kEqual>);
  table.Add("Erf", LowerAs<ops::kErf>);
  table.Add("Exp", LowerAs<ops::kExp>);
  table.Add("Expm1", LowerAs<ops::kExpm1>);
  table.Add("Floor", LowerAs<ops::kFloor>);
  table.Add("GeGLU", LowerGeGlu);
  table.Add("Gelu", LowerGelu);
  table.Add("Greater", LowerBinary<ops::kGreater>);
  table.Add("GreaterOrEqual", LowerAs<ops::kGreaterEqual>);
  table.Add("HardSigmoid", LowerHardSigmoid);
  table.Add("HardSwish", LowerAs<ops::kHardSwish>);
  table.Add("IsInf", LowerIsInf);
  table.Add("IsNaN", LowerAs<ops::kIsNan>);
  table.Add("LeakyRelu", LowerLeakyRelu);
  table.Add("Less", LowerBinary<ops::kLess>);
  table.Add("LessOrEqual", LowerAs<ops::kLessEqual>);
  table.Add("Log", LowerAs<ops::kLog>);
  table.Add("Log1p", LowerAs<ops::kLog1p>);
  table.Add("Max", LowerVariadic<ops::kMaximum>);
  table.Add("Mean", LowerMean);
  table.Add("Min", LowerVariadic<ops::kMinimum>);
  table.Add("Mish", LowerMish);
  table.Add("Mod", LowerMod);
  table.Add("Mul", LowerBinary<ops::kMul>);
  table.Add("Neg", LowerAs<ops::kNeg>);
  table.Add("Not", LowerAs<ops::kLogicalNot>);
  table.Add("Or", LowerBinary<ops::kLogicalOr>);
  table.Add("PRelu", LowerPRelu);
  table.Add("Pow", LowerPow);
  table.Add("Reciprocal", LowerAs<ops::kReciprocal>);
  table.Add("Relu", LowerAs<ops::kRelu>);
  table.Add("Round", LowerAs<ops::kRound>);
  table.Add("Selu", LowerSelu, 6);
  table.Add("Shrink", LowerShrink);
  table.Add("Sigmoid", LowerAs<ops::kSigmoid>);
  table.Add("Sign", LowerAs<ops::kSign>);
  table.Add("Sin", LowerAs<ops::kSin>);
  table.Add("Sinh", LowerAs<ops::kSinh>);
  table.Add("Softplus", LowerAs<ops::kSoftplus>);
  table.Add("Softsign", LowerAs<ops::kSoftsign>);
  table.Add("Sqrt", LowerAs<ops::kSqrt>);
  table.Add("Sub", LowerBinary<ops::kSub>);
  table.Add("Sum", LowerVariadic<ops::kAdd>);
  table.Add("SwiGLU", LowerSwiGlu);
  table.Add("Swish", LowerSwish);
  table.Add("Tan", LowerAs<ops::kTan>);
  table.Add("Tanh", LowerAs<ops::kTanh>);
  table.Add("ThresholdedRelu", LowerThresholdedRelu);
  table.Add("Where", LowerAs<ops::kSelect>);
  table.Add("Xor", LowerBinary<ops::kNotEqual>);
  table.Add("ai.onnx.ml.Binarizer", LowerBinarizer);
  table.Add("ai.onnx.ml.Imputer", LowerImputer);
  table.Add("ai.onnx.ml.Scaler", LowerScaler);
  table.Add("com.microsoft.BiasGelu", LowerBiased<ops::kGelu>);
  table.Add("com.microsoft.FastGelu", LowerBiased<ops::kGeluTanh>);
  table.Add("com.microsoft.Gelu", LowerAs<ops::kGelu>);
  table.Add("com.microsoft.QuickGelu", LowerQuickGelu);
}

}  // namespace sluice::onnx
