// The ops that describe, make, join and rearrange tensors.

#include "graph/ops/array/array.h"

#include <limits>

#include "graph/core_ops.h"
#include "graph/import/einsum.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/array/with_axis.h"
#include "graph/ops/dims.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

Attrs OutType(const NodeContext& c) {
  return {{"dtype", c.Type("out_type", DType::kInt32)}};
}

Lowering Describing(const Op& op) {
  return [&op](NodeContext& c) { return c.Emit(op, c.inputs(), OutType(c)); };
}

absl::Status LowerShapeN(NodeContext& c) {
  Outputs shapes;
  for (const Output x : c.inputs()) {
    shapes.push_back(c.Add(ops::kShape, {x}, OutType(c)));
  }
  return c.SetOutputs(shapes);
}

absl::Status LowerSqueeze(NodeContext& c) {
  return c.Emit(ops::kSqueeze,
                {c.input(0), c.builder().Ints(c.Ints("squeeze_dims"))});
}

absl::Status LowerEnsureShape(NodeContext& c) {
  const TensorInfo wanted = c.ShapeAttr("shape");
  if (!wanted.ranked) return c.SetOutput(c.input(0));
  return c.Emit(ops::kExpectShape, c.inputs(), {{"shape", wanted.dims}});
}

absl::Status LowerEquation(NodeContext& c) {
  ASSIGN_OR_RETURN(const Output result,
                   LowerEinsum(c.builder(), c.String("equation"), c.inputs()));
  return c.SetOutput(result);
}

absl::Status LowerBitcast(NodeContext& c) {
  return c.Emit(ops::kBitcast, c.inputs(), {{"dtype", c.Type("type")}});
}

absl::StatusOr<Output> Zero(const NodeContext& c, DType dtype) {
  if (dtype == DType::kObject) return Unsupported("of a variant or resource");
  // After a faulty node the dtype is unknown, and the run reports that node.
  if (dtype == DType::kUnknown) return c.builder().Int(0);
  ASSIGN_OR_RETURN(const Tensor zero, Tensor::Zeros(dtype, {}));
  return c.builder().Literal(zero);
}

absl::Status LowerZerosLike(NodeContext& c) {
  ASSIGN_OR_RETURN(const Output zero, Zero(c, c.Type("T", c.dtype(0))));
  return c.Emit(ops::kFill, {c.Add(ops::kShape, {c.input(0)}), zero});
}

absl::Status LowerOnesLike(NodeContext& c) {
  return c.Emit(ops::kFill, {c.Add(ops::kShape, {c.input(0)}),
                             c.builder().Scalar(c.Type("T", c.dtype(0)), 1)});
}

absl::Status LowerEmpty(NodeContext& c) {
  c.Ignore({"init"});  // without it, any values will do
  ASSIGN_OR_RETURN(const Output zero, Zero(c, c.Type("dtype")));
  return c.Emit(ops::kFill, {c.input(0), zero});
}

// 0, 1, ..., count - 1 in the dtype of `count`.
Output Iota(const NodeContext& c, Output count) {
  Builder& b = c.builder();
  const DType dtype = b.dtype(count);
  return c.Add(ops::kRange, {b.Scalar(dtype, 0), count, b.Scalar(dtype, 1)});
}

absl::Status LowerLinSpace(NodeContext& c) {
  const Output one = c.builder().Scalar(c.dtype(0), 1);
  const Output count = c.Add(ops::kCast, {c.input(2)}, {{"dtype", c.dtype(0)}});
  const Output step =
      c.Add(ops::kDivNoNan, {c.Add(ops::kSub, {c.input(1), c.input(0)}),
                             c.Add(ops::kSub, {count, one})});
  const Output steps = Iota(c, count);
  // The last of several is the end itself, with no rounding error.
  const Output last =
      c.Add(ops::kMaximum, {c.Add(ops::kSub, {count, one}), one});
  return c.Emit(
      ops::kSelect,
      {c.Add(ops::kEqual, {steps, last}), c.input(1),
       c.Add(ops::kAdd, {c.input(0), c.Add(ops::kMul, {steps, step})})});
}

absl::Status LowerOneHot(NodeContext& c) {
  return c.Emit(ops::kOneHot, c.inputs(), {{"axis", c.Int("axis", -1)}});
}

absl::Status LowerConcat(NodeContext& c) {
  const bool axis_first = c.op() == "Concat";
  ASSIGN_OR_RETURN(const Outputs parts,
                   c.InputRange(axis_first ? 1 : 0, c.num_inputs() - 1));
  return EmitWithAxis(c, ops::kConcat, parts,
                      c.input(axis_first ? 0 : c.num_inputs() - 1));
}

absl::Status LowerPack(NodeContext& c) {
  return c.Emit(ops::kStack, c.inputs(), {{"axis", c.Int("axis")}});
}

absl::Status LowerUnpack(NodeContext& c) {
  return c.Emit(ops::kUnstack, c.inputs(),
                {{"axis", c.Int("axis")}, {"num_outputs", c.Int("num")}});
}

absl::Status LowerSplit(NodeContext& c) {
  return EmitWithAxis(c, ops::kSplit, {c.input(1)}, c.input(0),
                      {{"num_outputs", c.Int("num_split")}});
}

absl::Status LowerSplitV(NodeContext& c) {
  return EmitWithAxis(c, ops::kSplit, {c.input(0), c.input(1)}, c.input(2),
                      {{"num_outputs", c.Int("num_split")}});
}

absl::Status LowerConjugateTranspose(NodeContext& c) {
  const Output y = c.Add(ops::kTranspose, c.inputs());
  return c.SetOutput(IsComplex(c.dtype(0)) ? c.Add(ops::kConj, {y}) : y);
}

absl::Status LowerInvertPermutation(NodeContext& c) {
  const Output count = c.Add(ops::kSize, c.inputs(), {{"dtype", c.dtype(0)}});
  const Output positions = Iota(c, count);
  const Output inverse =
      c.Add(ops::kScatterElements, {c.input(0), c.input(0), positions});
  const Output undone = c.Add(ops::kGather, {inverse, c.input(0)});
  c.Add(ops::kAssert, {c.Add(ops::kEqual, {undone, positions})},
        {{"message", "a position occurs twice"}});
  return c.SetOutput(inverse);
}

absl::Status LowerReverseByMask(NodeContext& c) {
  const Output axes = c.Add(ops::kNonZero, {c.input(1)});
  return c.Emit(
      ops::kReverse,
      {c.input(0), c.Add(ops::kReshape, {axes, c.builder().Ints({-1})})});
}

absl::Status LowerReverseSequence(NodeContext& c) {
  return c.Emit(
      ops::kReverseSequence, c.inputs(),
      {{"batch_axis", c.Int("batch_dim")}, {"time_axis", c.Int("seq_dim")}});
}

absl::Status LowerMirrorPad(NodeContext& c) {
  const std::string mode = c.String("mode");
  if (mode != "REFLECT" && mode != "SYMMETRIC") {
    return Invalid("there is no mode '", mode, "'");
  }
  return c.Emit(ops::kPad, c.inputs(),
                {{"mode", mode == "REFLECT" ? ops::PadMode::kReflect
                                            : ops::PadMode::kSymmetric},
                 {"strict", true}});
}

Lowering ExchangingDepth(const Op& op) {
  return [&op](NodeContext& c) {
    const std::string format = c.Choice("data_format", {"NHWC", "NCHW"});
    return c.Emit(
        op, c.inputs(),
        {{"block", c.Int("block_size")}, {"channels_first", format == "NCHW"}});
  };
}

Lowering ExchangingSquareBatch(const Op& op) {
  return [&op](NodeContext& c) {
    const int64_t block = c.Int("block_size");
    return c.Emit(op,
                  {c.input(0), c.builder().Ints({block, block}), c.input(1)});
  };
}

// A negative count of diagonals stands for all of them.
absl::Status LowerBandPart(NodeContext& c) {
  Builder& b = c.builder();
  const auto count = [&](int i) {
    const Output given =
        c.Add(ops::kCast, {c.input(i)}, {{"dtype", DType::kInt64}});
    return c.Add(ops::kSelect,
                 {c.Add(ops::kLess, {given, b.Int(0)}),
                  b.Int(std::numeric_limits<int64_t>::max()), given});
  };
  return c.Emit(ops::kBand,
                {c.input(0), c.Add(ops::kNeg, {count(1)}), count(2)});
}

// `op` for each of the three versions of a TensorFlow op on diagonals. The
// first has only the main diagonal, and lacks the inputs that say otherwise.
Lowering OnDiagonals(const Op& op) {
  return [&op](NodeContext& c) {
    Builder& b = c.builder();
    Outputs inputs = c.inputs();
    if (c.num_inputs() < op.min_inputs) {
      inputs.push_back(b.Int(0));
      if (&op == &ops::kFromDiagonals)
        inputs.insert(inputs.end(), 2, b.Int(-1));
      if (&op != &ops::kSetDiagonals) {
        ASSIGN_OR_RETURN(inputs.emplace_back(), Zero(c, c.dtype(0)));
      }
    }
    const std::string align =
        c.op().ends_with("V3") ? c.Choice("align", {"RIGHT_LEFT", "LEFT_RIGHT",
                                                    "LEFT_LEFT", "RIGHT_RIGHT"})
                               : "LEFT_LEFT";
    return c.Emit(op, inputs,
                  {{"right_align_upper", align.starts_with("RIGHT")},
                   {"right_align_lower", align.ends_with("RIGHT")}});
  };
}

// Diag and DiagPart treat a tensor of rank 2k as a square matrix.
absl::Status LowerDiag(NodeContext& c) {
  Builder& b = c.builder();
  ASSIGN_OR_RETURN(const Output zero, Zero(c, c.dtype(0)));
  const Output flat = c.Add(ops::kReshape, {c.input(0), b.Ints({-1})});
  const Output matrix =
      c.Add(ops::kFromDiagonals, {flat, b.Int(0), b.Int(-1), b.Int(-1), zero});
  const Output shape = c.Add(ops::kShape, c.inputs());
  return c.Emit(ops::kReshape, {matrix, c.Add(ops::kConcat, {shape, shape})});
}

absl::Status LowerDiagPart(NodeContext& c) {
  Builder& b = c.builder();
  ASSIGN_OR_RETURN(const Output zero, Zero(c, c.dtype(0)));
  const Output half = c.Add(ops::kSplit, {c.Add(ops::kShape, c.inputs())},
                            {{"num_outputs", 2}});
  const Output side = c.Add(ops::kReduceProd, {half});
  const Output matrix =
      c.Add(ops::kReshape, {c.input(0), c.Add(ops::kStack, {side, side})});
  return c.Emit(ops::kReshape,
                {c.Add(ops::kDiagonals, {matrix, b.Int(0), zero}), half});
}

}  // namespace

void AddArrayLowerings(LoweringTable& table) {
  table.Add("Shape", Describing(ops::kShape));
  table.Add("ShapeN", LowerShapeN);
  table.Add("Size", Describing(ops::kSize));
  table.Add("Rank", Describing(ops::kRank));
  table.Add("BroadcastArgs", Direct(ops::kBroadcastShapes));

  table.Add("Reshape", Direct(ops::kReshape));
  table.Add("Squeeze", LowerSqueeze);
  table.Add("ExpandDims", Direct(ops::kExpandDims));
  table.Add("EnsureShape", LowerEnsureShape);
  table.Add("Bitcast", LowerBitcast);

  table.Add("Fill", Direct(ops::kFill));
  table.Add("ZerosLike", LowerZerosLike);
  table.Add("OnesLike", LowerOnesLike);
  table.Add("Empty", LowerEmpty);
  table.Add("Range", Direct(ops::kRange, {{"strict", true}}));
  table.Add("LinSpace", LowerLinSpace);
  table.Add("BroadcastTo", Direct(ops::kBroadcastTo));
  table.Add("Tile", Direct(ops::kTile));
  table.Add("OneHot", LowerOneHot);

  table.Add("Concat", LowerConcat);
  table.Add("ConcatV2", LowerConcat);
  table.Add("Pack", LowerPack);
  table.Add("Unpack", LowerUnpack);
  table.Add("Split", LowerSplit);
  table.Add("SplitV", LowerSplitV);

  table.Add("Transpose", Direct(ops::kTranspose));
  table.Add("ConjugateTranspose", LowerConjugateTranspose);
  table.Add("InvertPermutation", LowerInvertPermutation);
  table.Add("Reverse", LowerReverseByMask);
  table.Add("ReverseV2", Direct(ops::kReverse));
  table.Add("ReverseSequence", LowerReverseSequence);
  table.Add("Roll", Direct(ops::kRoll));
  table.Add("Pad", Direct(ops::kPad, {{"strict", true}}));
  table.Add("PadV2", Direct(ops::kPad, {{"strict", true}}));
  table.Add("MirrorPad", LowerMirrorPad);
  table.Add("DepthToSpace", ExchangingDepth(ops::kDepthToSpace));
  table.Add("SpaceToDepth", ExchangingDepth(ops::kSpaceToDepth));
  table.Add("BatchToSpace", ExchangingSquareBatch(ops::kBatchToSpace));
  table.Add("SpaceToBatch", ExchangingSquareBatch(ops::kSpaceToBatch));
  table.Add("BatchToSpaceND", Direct(ops::kBatchToSpace));
  table.Add("SpaceToBatchND", Direct(ops::kSpaceToBatch));

  table.Add("MatrixBandPart", LowerBandPart);
  for (const std::string version : {"", "V2", "V3"}) {
    table.Add("MatrixDiag" + version, OnDiagonals(ops::kFromDiagonals));
    table.Add("MatrixDiagPart" + version, OnDiagonals(ops::kDiagonals));
    table.Add("MatrixSetDiag" + version, OnDiagonals(ops::kSetDiagonals));
  }
  table.Add("Diag", LowerDiag);
  table.Add("DiagPart", LowerDiagPart);
  table.Add("Einsum", LowerEquation);
}

}  // namespace sluice::tensorflow
