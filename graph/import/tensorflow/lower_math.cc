// Element-wise ops.

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array.h"
#include "graph/ops/math.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerCast(NodeContext& c) {
  const DType dtype = c.Type("DstT");
  if (!IsPlain(dtype)) return Unsupported("to this dtype");
  return c.Emit(ops::kCast, c.inputs(), {{"dtype", dtype}});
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

// Rounds to the nearest of the levels between `low` and `high`, which are first
// nudged so that zero is a level.
absl::Status FakeQuantize(NodeContext& c, Output low, Output high) {
  const int64_t bits = c.Int("num_bits", 8);
  if (bits < 2 || bits > 16) return Invalid("num_bits must be from 2 to 16");
  const auto number = [&](double x) {
    return c.builder().Scalar(DType::kFloat32, x);
  };
  const auto round = [&](Output x) {
    return c.Add(ops::kFloor, {c.Add(ops::kAdd, {x, number(0.5)})});
  };
  const Output first = number(c.Bool("narrow_range"));
  const Output last = number((1 << bits) - 1);
  const Output range = c.Add(ops::kSub, {high, low});
  const Output steps = c.Add(ops::kSub, {last, first});
  const Output scale = c.Add(ops::kDiv, {range, steps});
  const Output zero = round(
      c.Add(ops::kClip,
            {c.Add(ops::kSub, {first, c.Add(ops::kDivNoNan, {low, scale})}),
             first, last}));
  const auto value_of = [&](Output level) {
    return c.Add(ops::kMul, {c.Add(ops::kSub, {level, zero}), scale});
  };
  const Output least = value_of(first);
  const Output above =
      c.Add(ops::kSub,
            {c.Add(ops::kClip, {c.input(0), least, value_of(last)}), least});
  const Output level =
      round(c.Add(ops::kMul, {above, c.Add(ops::kDivNoNan, {steps, range})}));
  return c.Emit(ops::kAdd, {c.Add(ops::kMul, {level, scale}), least});
}

absl::Status LowerFakeQuantizeWithArgs(NodeContext& c) {
  Builder& b = c.builder();
  const Output low = b.Scalar(DType::kFloat32, c.Float("min", -6));
  return FakeQuantize(c, low, b.Scalar(DType::kFloat32, c.Float("max", 6)));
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
  table.Add("FakeQuantWithMinMaxArgs", LowerFakeQuantizeWithArgs);
  for (const char* op :
       {"FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"}) {
    table.Add(op, [](NodeContext& c) {
      return FakeQuantize(c, c.input(1), c.input(2));
    });
  }
}

}  // namespace sluice::tensorflow
