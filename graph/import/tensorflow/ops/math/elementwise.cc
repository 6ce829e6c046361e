// Element-wise ops, and the gradients of those in dense layers, which a model
// needs to explain its answer or to derive forces from an energy.

#include "graph/ops/math/elementwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/base/limits.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/array/indexing.h"
#include "graph/import/tensorflow/ops/math/channels.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

// The bits after the point in a float or in each part of a complex number, and
// 0 for any other dtype.
int FractionBits(DType dtype) {
  switch (dtype) {
    case DType::kBFloat16:
      return 7;
    case DType::kFloat16:
      return 10;
    case DType::kFloat32:
    case DType::kComplex64:
      return 23;
    case DType::kFloat64:
    case DType::kComplex128:
      return 52;
    default:
      return 0;
  }
}

// `x`, of single or double precision, with its last `bits` bits cleared.
Value Truncated(NodeContext& n, Value x, int bits) {
  const DType dtype = x.dtype();
  const DType word = FractionBits(dtype) == FractionBits(DType::kFloat32)
                         ? DType::kInt32
                         : DType::kInt64;
  const Value kept =
      Binary(ops::kBitwiseAnd, Unary(ops::kBitcast({.dtype = word}), x),
             n.Scalar(word, -(int64_t{1} << bits)));
  // A NaN might become an infinity.
  return Select(Binary(ops::kEqual, x, x),
                Unary(ops::kBitcast({.dtype = dtype}), kept), x);
}

absl::Status LowerCast(NodeContext& n) {
  const DType dtype = n.Type("DstT");
  if (!IsPlain(dtype)) return n.UnsupportedType("DstT");
  Value x = n.input(0);
  const int lost = FractionBits(n.dtype(0)) - FractionBits(dtype);
  if (n.Bool("Truncate", false) && FractionBits(dtype) > 0 && lost > 0) {
    x = Truncated(n, x, lost);
  }
  if (IsComplex(n.dtype(0)) && dtype == DType::kBool) x = Unary(ops::kReal, x);
  return n.Yield(Unary(ops::kCast({.dtype = dtype, .rounds = true}), x));
}

// Where the bounds cross, the lower one wins. A NaN is no bound.
absl::Status LowerClip(NodeContext& n) {
  const Tensor* low = n.input(1).constant();
  const Tensor* high = n.input(2).constant();
  if (low && high && low->size() == 1 && high->size() == 1 &&
      DoubleAt(*low, 0) < DoubleAt(*high, 0)) {
    return n.Yield(n.Add(ops::kClip, n.inputs()));
  }
  const Value least = NanAs(n.input(1), -HUGE_VAL);
  const Value most = NanAs(n.input(2), HUGE_VAL);
  return n.Yield(n.Add(
      ops::kClip, {n.input(0), least, Binary(ops::kMaximum, least, most)}));
}

// A vector condition picks rows, so it is given trailing dimensions of 1.
absl::Status LowerSelectRows(NodeContext& n) {
  const int rank = n.info(0).rank();
  if (rank == 0 || rank > 1 || n.info(1).rank() == 1) {
    return n.Yield(n.Add(ops::kSelect, n.inputs()));
  }
  const Value extra =
      Unary(ops::kRank, n.input(1)) - Unary(ops::kRank, n.input(0));
  const Value ones = Fill(Reshape(extra, n.IntsLiteral({1})), n.IntLiteral(1));
  const Value shape = Concat({ShapeOf(n.input(0)), ones});
  return n.Yield(Select(Reshape(n.input(0), shape), n.input(1), n.input(2)));
}

// Whether tensors so described broadcast, whatever their open dimensions are.
bool SurelyBroadcast(const TensorInfo& a, const TensorInfo& b) {
  if (a.rank() == 0 || b.rank() == 0) return true;
  if (!a.ranked || !b.ranked) return false;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    const bool same = a.dim(axis) == b.dim(axis) && a.dim(axis) != kUnknownDim;
    if (!same && a.dim(axis) != 1 && b.dim(axis) != 1) return false;
  }
  return true;
}

// Whether the two inputs broadcast, found out from their shapes.
Value InputsBroadcast(NodeContext& n) {
  const auto widened = [&](int input) {
    const Value padded =
        Concat({n.IntsLiteral(Shape(kMaxRank, 1)), ShapeOf(n.input(input))});
    return n.Add(ops::kSlice, {padded, n.IntsLiteral({-kMaxRank}),
                               n.IntsLiteral({2 * kMaxRank})});
  };
  const Value x = widened(0);
  const Value y = widened(1);
  const Value spreads =
      Binary(ops::kLogicalOr, Binary(ops::kEqual, x, n.IntLiteral(1)),
             Binary(ops::kEqual, y, n.IntLiteral(1)));
  return Unary(ops::kReduceAll,
               Binary(ops::kLogicalOr, spreads, Binary(ops::kEqual, x, y)));
}

// Without incompatible_shape_error, shapes that do not broadcast are unequal.
// Folding leaves one branch as soon as they are known.
Lowering Comparison(const Op& op, bool if_incompatible) {
  return [&op, if_incompatible](NodeContext& n) -> absl::Status {
    if (n.Bool("incompatible_shape_error", true) ||
        SurelyBroadcast(n.info(0), n.info(1))) {
      return n.YieldAll(n.Add(op, n.inputs()));
    }
    Builder& b = n.builder();
    ASSIGN_OR_RETURN(
        Outputs result,
        b.Cond(
            InputsBroadcast(n), [&] { return Outputs{n.Add(op, n.inputs())}; },
            [&] { return Outputs{n.Scalar(DType::kBool, if_incompatible)}; }));
    return n.Yield(std::move(result));
  };
}

absl::Status LowerApproximateEqual(NodeContext& n) {
  const Value tolerance = n.Scalar(n.dtype(0), n.Float("tolerance", 1e-5F));
  return n.Yield(Binary(ops::kLessEqual,
                        Unary(ops::kAbs, n.Add(ops::kSub, n.inputs())),
                        tolerance));
}

absl::Status LowerCross(NodeContext& n) {
  const auto rotated = [&](int input, int by) {
    const Value parts =
        n.Add(ops::kUnstack({.axis = -1, .num_outputs = 3}), {n.input(input)});
    return n.Add(ops::kStack({.axis = -1}),
                 {parts.WithPort(by), parts.WithPort((by + 1) % 3),
                  parts.WithPort((by + 2) % 3)});
  };
  return n.Yield(rotated(0, 1) * rotated(1, 2) - rotated(0, 2) * rotated(1, 1));
}

absl::Status LowerBiasAdd(NodeContext& n) {
  return n.Yield(n.input(0) + PerChannel(n, n.input(1)));
}

// The derivative at x, or where the function's value is x.
using Derivative = Value (*)(Value x);

// The gradient is input `gradient`, and x is the other one.
Lowering Chain(int gradient, Derivative derivative) {
  return [=](NodeContext& n) {
    return n.Yield(n.input(gradient) * derivative(n.input(1 - gradient)));
  };
}

// The same for a function of a real or complex number whose slope can be
// infinite, which a gradient of zero masks. Inputs: the value, the gradient.
Lowering MaskedChain(Derivative derivative) {
  return [=](NodeContext& n) {
    Value y = n.input(0);
    if (IsComplex(y.dtype())) y = Unary(ops::kConj, y);
    const Value zero = y.Like(0);
    return n.Yield(Select(Binary(ops::kEqual, n.input(1), zero), zero,
                          n.input(1) * derivative(y)));
  };
}

Value IsPositive(Value x) { return Binary(ops::kGreater, x, x.Like(0)); }

Value TanhSlope(Value y) { return 1 - Unary(ops::kSquare, y); }
Value SigmoidSlope(Value y) { return y * (1 - y); }
Value SqrtSlope(Value y) { return y.Like(0.5) / y; }
Value RsqrtSlope(Value y) { return Unary(ops::kSquare, y) * (y * -0.5); }
Value ReluSlope(Value x) { return Cast(IsPositive(x), x.dtype()); }
Value SoftplusSlope(Value x) { return Unary(ops::kSigmoid, x); }

Value ReciprocalSlope(Value y) {
  return Unary(ops::kNeg, Unary(ops::kSquare, y));
}

Value LeakyReluSlope(Value x) {
  return Select(IsPositive(x), x.Like(1),
                x.Like(x.node().Float("alpha", 0.2F)));
}

Value EluSlope(Value y) {
  return Select(Binary(ops::kLess, y, y.Like(0)), y + 1, y.Like(1));
}

}  // namespace

void AddElementwiseLowerings(LoweringTable& table) {
  constexpr const Op* kSameName[] = {
      &ops::kNeg,          &ops::kAbs,        &ops::kSign,
      &ops::kSquare,       &ops::kReciprocal, &ops::kSqrt,
      &ops::kRsqrt,        &ops::kExp,        &ops::kLog,
      &ops::kExpm1,        &ops::kLog1p,      &ops::kSin,
      &ops::kCos,          &ops::kTan,        &ops::kAsin,
      &ops::kAcos,         &ops::kAtan,       &ops::kSinh,
      &ops::kCosh,         &ops::kTanh,       &ops::kAsinh,
      &ops::kAcosh,        &ops::kAtanh,      &ops::kErf,
      &ops::kErfc,         &ops::kLgamma,     &ops::kDigamma,
      &ops::kFloor,        &ops::kCeil,       &ops::kRound,
      &ops::kIsNan,        &ops::kIsInf,      &ops::kIsFinite,
      &ops::kRelu,         &ops::kRelu6,      &ops::kSigmoid,
      &ops::kSoftplus,     &ops::kSoftsign,   &ops::kElu,
      &ops::kAdd,          &ops::kSub,        &ops::kMul,
      &ops::kDiv,          &ops::kPow,        &ops::kSquaredDifference,
      &ops::kFloorDiv,     &ops::kFloorMod,   &ops::kTruncateDiv,
      &ops::kTruncateMod,  &ops::kMaximum,    &ops::kMinimum,
      &ops::kAtan2,        &ops::kDivNoNan,   &ops::kMulNoNan,
      &ops::kXdivy,        &ops::kXlogy,      &ops::kXlog1py,
      &ops::kLess,         &ops::kLessEqual,  &ops::kGreater,
      &ops::kGreaterEqual, &ops::kLogicalNot, &ops::kLogicalAnd,
      &ops::kLogicalOr,    &ops::kBitwiseAnd, &ops::kBitwiseOr,
      &ops::kBitwiseXor,   &ops::kComplex,    &ops::kReal,
      &ops::kImag,         &ops::kAngle,      &ops::kConj,
      &ops::kAddN,
  };
  for (const Op* op : kSameName) table.Add(op->name, Direct(*op));

  table.Add("AddV2", Direct(ops::kAdd));
  table.Add("RealDiv", Direct(ops::kDiv));
  table.Add("Inv", Direct(ops::kReciprocal));
  table.Add("Rint", Direct(ops::kRound));
  table.Add("Mod", Direct(ops::kTruncateMod));
  table.Add("ComplexAbs", Direct(ops::kAbs));
  table.Add("Invert", Direct(ops::kBitwiseNot));
  table.Add("LeftShift", Direct(ops::kShiftLeft));
  table.Add("RightShift", Direct(ops::kShiftRight));
  table.Add("ClipByValue", LowerClip);
  table.Add("SelectV2", Direct(ops::kSelect));
  // The shape is that of the inputs.
  table.Add("AccumulateNV2", Ignoring("shape", Direct(ops::kAddN)));
  table.Add("Selu", Direct(ops::kElu({.alpha = 1.6732632423543772,
                                      .scale = 1.0507009873554805})));
  table.Add("LeakyRelu", [](NodeContext& n) {
    return n.Yield(
        n.Add(ops::kLeakyRelu({.alpha = n.Float("alpha", 0.2F)}), n.inputs()));
  });
  table.Add("Cast", LowerCast);
  table.Add("Select", LowerSelectRows);
  table.Add("Equal", Comparison(ops::kEqual, false));
  table.Add("NotEqual", Comparison(ops::kNotEqual, true));
  table.Add("ApproximateEqual", LowerApproximateEqual);
  table.Add("Cross", LowerCross);
  table.Add("BiasAdd", LowerBiasAdd);
  table.Add("BiasAddV1", LowerBiasAdd);

  table.Add("TanhGrad", Chain(1, TanhSlope));
  table.Add("SigmoidGrad", Chain(1, SigmoidSlope));
  table.Add("SqrtGrad", MaskedChain(SqrtSlope));
  table.Add("RsqrtGrad", MaskedChain(RsqrtSlope));
  table.Add("ReciprocalGrad", MaskedChain(ReciprocalSlope));
  table.Add("ReluGrad", Chain(0, ReluSlope));
  table.Add("LeakyReluGrad", Chain(0, LeakyReluSlope));
  table.Add("EluGrad", Chain(0, EluSlope));
  table.Add("SoftplusGrad", Chain(0, SoftplusSlope));
}

}  // namespace sluice::tensorflow
