// Element-wise ops.

#include "graph/import/tensorflow/ops/math/elementwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

// The bits after the point in a float or in each part of a complex number, and
// 0 for any other dtype.
int FractionBits(DType dtype) {
  switch (dtype) {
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
Output Truncated(const NodeContext& c, Output x, int bits) {
  Builder& b = c.builder();
  const DType dtype = b.dtype(x);
  const DType word = FractionBits(dtype) == FractionBits(DType::kFloat32)
                         ? DType::kInt32
                         : DType::kInt64;
  const Output kept =
      c.Add(ops::kBitwiseAnd, {c.Add(ops::kBitcast, {x}, {{"dtype", word}}),
                               b.Scalar(word, -(int64_t{1} << bits))});
  // A NaN might become an infinity.
  return c.Add(ops::kSelect,
               {c.Add(ops::kEqual, {x, x}),
                c.Add(ops::kBitcast, {kept}, {{"dtype", dtype}}), x});
}

absl::Status LowerCast(NodeContext& c) {
  const DType dtype = c.Type("DstT");
  if (!IsPlain(dtype)) return Unsupported("to this dtype");
  Output x = c.input(0);
  const int lost = FractionBits(c.dtype(0)) - FractionBits(dtype);
  if (c.Bool("Truncate") && FractionBits(dtype) > 0 && lost > 0) {
    x = Truncated(c, x, lost);
  }
  if (IsComplex(c.dtype(0)) && dtype == DType::kBool)
    x = c.Add(ops::kReal, {x});
  return c.Emit(ops::kCast, {x}, {{"dtype", dtype}, {"rounds", true}});
}

// Where the bounds cross, the lower one wins. A NaN is no bound.
absl::Status LowerClip(NodeContext& c) {
  const Tensor* low = c.value(1);
  const Tensor* high = c.value(2);
  if (low && high && low->size() == 1 && high->size() == 1 &&
      DoubleAt(*low, 0) < DoubleAt(*high, 0)) {
    return c.Emit(ops::kClip, c.inputs());
  }
  const Output least = NanAs(c, c.input(1), -HUGE_VAL);
  const Output most = NanAs(c, c.input(2), HUGE_VAL);
  return c.Emit(ops::kClip,
                {c.input(0), least, c.Add(ops::kMaximum, {least, most})});
}

// A vector condition picks rows, so it is given trailing dimensions of 1.
absl::Status LowerSelectRows(NodeContext& c) {
  const int rank = c.info(0).rank();
  if (rank == 0 || rank > 1 || c.info(1).rank() == 1) {
    return c.Emit(ops::kSelect, c.inputs());
  }
  Builder& b = c.builder();
  const Output extra = c.Add(ops::kSub, {c.Add(ops::kRank, {c.input(1)}),
                                         c.Add(ops::kRank, {c.input(0)})});
  const Output ones =
      c.Add(ops::kFill, {c.Add(ops::kReshape, {extra, b.Ints({1})}), b.Int(1)});
  const Output shape = c.Add(
      ops::kConcat, {c.Add(ops::kShape, {c.input(0)}), ones}, {{"axis", 0}});
  return c.Emit(ops::kSelect, {c.Add(ops::kReshape, {c.input(0), shape}),
                               c.input(1), c.input(2)});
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
Output InputsBroadcast(const NodeContext& c) {
  Builder& b = c.builder();
  const auto widened = [&](int input) {
    const Output padded = c.Add(
        ops::kConcat,
        {b.Ints(Shape(kMaxRank, 1)), c.Add(ops::kShape, {c.input(input)})});
    return c.Add(ops::kSlice,
                 {padded, b.Ints({-kMaxRank}), b.Ints({2 * kMaxRank})});
  };
  const Output x = widened(0);
  const Output y = widened(1);
  const Output spreads = c.Add(
      ops::kLogicalOr,
      {c.Add(ops::kEqual, {x, b.Int(1)}), c.Add(ops::kEqual, {y, b.Int(1)})});
  return c.Add(ops::kReduceAll,
               {c.Add(ops::kLogicalOr, {spreads, c.Add(ops::kEqual, {x, y})})});
}

// Without incompatible_shape_error, shapes that do not broadcast are unequal.
// Folding leaves one branch as soon as they are known.
Lowering Comparison(const Op& op, bool if_incompatible) {
  return [&op, if_incompatible](NodeContext& c) -> absl::Status {
    if (c.Bool("incompatible_shape_error", true) ||
        SurelyBroadcast(c.info(0), c.info(1))) {
      return c.Emit(op, c.inputs());
    }
    Builder& b = c.builder();
    ASSIGN_OR_RETURN(
        Outputs result,
        b.Cond(
            InputsBroadcast(c), [&] { return Outputs{c.Add(op, c.inputs())}; },
            [&] { return Outputs{b.Scalar(DType::kBool, if_incompatible)}; }));
    return c.SetOutputs(std::move(result));
  };
}

absl::Status LowerApproximateEqual(NodeContext& c) {
  const Output tolerance =
      c.builder().Scalar(c.dtype(0), c.Float("tolerance", 1e-5F));
  return c.Emit(ops::kLessEqual,
                {c.Add(ops::kAbs, {c.Add(ops::kSub, c.inputs())}), tolerance});
}

absl::Status LowerCross(NodeContext& c) {
  const auto rotated = [&](int input, int by) {
    const Output parts = c.Add(ops::kUnstack, {c.input(input)},
                               {{"axis", -1}, {"num_outputs", 3}});
    return c.Add(ops::kStack,
                 {parts.WithPort(by), parts.WithPort((by + 1) % 3),
                  parts.WithPort((by + 2) % 3)},
                 {{"axis", -1}});
  };
  return c.Emit(ops::kSub, {c.Add(ops::kMul, {rotated(0, 1), rotated(1, 2)}),
                            c.Add(ops::kMul, {rotated(0, 2), rotated(1, 1)})});
}

}  // namespace

Output NanAs(const NodeContext& c, Output x, double value) {
  const DType dtype = c.builder().dtype(x);
  if (!IsFloat(dtype)) return x;
  return c.Add(ops::kSelect,
               {c.Add(ops::kIsNan, {x}), c.builder().Scalar(dtype, value), x});
}

void AddMathLowerings(LoweringTable& table) {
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
  table.Add("Selu", Direct(ops::kElu, {{"alpha", 1.6732632423543772},
                                       {"scale", 1.0507009873554805}}));
  table.Add("LeakyRelu", [](NodeContext& c) {
    return c.Emit(ops::kLeakyRelu, c.inputs(),
                  {{"alpha", c.Float("alpha", 0.2F)}});
  });
  table.Add("Cast", LowerCast);
  table.Add("Select", LowerSelectRows);
  table.Add("Equal", Comparison(ops::kEqual, false));
  table.Add("NotEqual", Comparison(ops::kNotEqual, true));
  table.Add("ApproximateEqual", LowerApproximateEqual);
  table.Add("Cross", LowerCross);
}

}  // namespace sluice::tensorflow
