// Element-wise ops.

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array.h"
#include "graph/ops/math.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerCast(NodeContext& c) {
  const DType dtype = c.Type("DstT");
  if (!IsPlain(dtype)) return Unsupported("to this dtype");
  return c.Emit(ops::kCast, c.inputs(), {{"dtype", dtype}, {"rounds", true}});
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

// Without incompatible_shape_error, shapes that do not broadcast are unequal.
Lowering Comparison(const Op& op, bool if_incompatible) {
  return [&op, if_incompatible](NodeContext& c) {
    if (!c.Bool("incompatible_shape_error", true) &&
        !Broadcast(c.info(0), c.info(1)).ok()) {
      return c.SetOutput(c.builder().Scalar(DType::kBool, if_incompatible));
    }
    return c.Emit(op, c.inputs());
  };
}

absl::Status LowerApproximateEqual(NodeContext& c) {
  const Output tolerance =
      c.builder().Scalar(c.dtype(0), c.Float("tolerance", 1e-5F));
  return c.Emit(ops::kLess,
                {c.Add(ops::kAbs, {c.Add(ops::kSub, c.inputs())}), tolerance});
}

absl::Status LowerCross(NodeContext& c) {
  Builder& b = c.builder();
  const auto rotated = [&](int input, int by) {
    const Output order = b.Ints({by, (by + 1) % 3, (by + 2) % 3});
    return c.Add(ops::kGather, {c.input(input), order}, {{"axis", -1}});
  };
  return c.Emit(ops::kSub, {c.Add(ops::kMul, {rotated(0, 1), rotated(1, 2)}),
                            c.Add(ops::kMul, {rotated(0, 2), rotated(1, 1)})});
}

}  // namespace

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
  table.Add("ClipByValue", Direct(ops::kClip));
  table.Add("SelectV2", Direct(ops::kSelect));
  table.Add("AccumulateNV2", Direct(ops::kAddN));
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
