// The ops that describe, make, join and rearrange tensors.

#include "graph/ops/array/array.h"

#include <limits>

#include "absl/strings/match.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/array/with_axis.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/dims.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

DType OutType(NodeContext& n) { return n.Type("out_type", DType::kInt32); }

template <typename Struct>
Lowering Describing(const OpWith<Struct>& op) {
  return [&op](NodeContext& n) {
    return n.Yield(n.Add(op({.dtype = OutType(n)}), n.inputs()));
  };
}

absl::Status LowerShapeN(NodeContext& n) {
  Outputs shapes;
  for (const Output x : n.inputs()) {
    shapes.push_back(n.Add(ops::kShape({.dtype = OutType(n)}), {x}));
  }
  return n.Yield(shapes);
}

// For each of two shapes, the axes along which it is broadcast.
absl::Status LowerBroadcastAxes(NodeContext& n) {
  const Value one = n.Scalar(n.dtype(0), 1);
  const Value ones =
      Fill(ShapeOf(n.Add(ops::kBroadcastShapes, n.inputs())), one);
  const Value x = Binary(ops::kBroadcastShapes, n.input(0), ones);
  const Value y = Binary(ops::kBroadcastShapes, n.input(1), ones);
  const Value differ = Binary(
      ops::kLogicalOr, Unary(ops::kReduceAny, Binary(ops::kNotEqual, x, y)),
      Binary(ops::kNotEqual, ShapeOf(n.input(0)), ShapeOf(n.input(1))));
  Outputs outputs;
  for (const Value shape : {x, y}) {
    const Value spread =
        Binary(ops::kLogicalAnd, Binary(ops::kEqual, shape, one), differ);
    const Value axes = AsVector(Unary(ops::kNonZero, spread));
    outputs.push_back(Cast(axes, n.dtype(0)));
  }
  return n.Yield(outputs);
}

absl::Status LowerSqueeze(NodeContext& n) {
  return n.Yield(Squeeze(n.input(0), n.IntsOrNone("squeeze_dims")));
}

absl::Status LowerEnsureShape(NodeContext& n) {
  const TensorInfo wanted = n.ShapeAttr("shape");
  if (!wanted.ranked) return n.Yield(n.input(0));
  return n.Yield(
      n.Add(ops::kExpectShape({.shape = wanted.shape()}), n.inputs()));
}

absl::Status LowerBitcast(NodeContext& n) {
  return n.Yield(n.Add(ops::kBitcast({.dtype = n.Type("type")}), n.inputs()));
}

absl::StatusOr<Value> Zero(NodeContext& n, DType dtype) {
  if (dtype == DType::kObject) return Unsupported("of a variant or resource");
  // After a faulty node the dtype is unknown, and the run reports that node.
  if (dtype == DType::kUnknown) return n.IntLiteral(0);
  ASSIGN_OR_RETURN(const Tensor zero, Tensor::Zeros(dtype, {}));
  return n.Literal(zero);
}

absl::Status LowerZerosLike(NodeContext& n) {
  ASSIGN_OR_RETURN(const Value zero, Zero(n, n.Type("T", n.dtype(0))));
  return n.Yield(Fill(ShapeOf(n.input(0)), zero));
}

absl::Status LowerOnesLike(NodeContext& n) {
  return n.Yield(
      Fill(ShapeOf(n.input(0)), n.Scalar(n.Type("T", n.dtype(0)), 1)));
}

absl::Status LowerEmpty(NodeContext& n) {
  n.Ignore({"init"});  // without it, any values will do
  ASSIGN_OR_RETURN(const Value zero, Zero(n, n.Type("dtype")));
  return n.Yield(Fill(n.input(0), zero));
}

absl::Status LowerLinSpace(NodeContext& n) {
  const Value one = n.Scalar(n.dtype(0), 1);
  const Value count = Cast(n.input(2), n.dtype(0));
  const Value step =
      Binary(ops::kDivNoNan, n.input(1) - n.input(0), count - one);
  const Value steps = Iota(count);
  // The last of several is the end itself, with no rounding error.
  const Value last = Binary(ops::kMaximum, count - one, one);
  return n.Yield(Select(Binary(ops::kEqual, steps, last), n.input(1),
                        n.input(0) + steps * step));
}

absl::Status LowerOneHot(NodeContext& n) {
  return n.Yield(n.Add(ops::kOneHot({.axis = n.Int("axis", -1)}), n.inputs()));
}

absl::Status LowerConcat(NodeContext& n) {
  const bool axis_first = n.op() == "Concat";
  ASSIGN_OR_RETURN(const Outputs parts,
                   n.InputRange(axis_first ? 1 : 0, n.num_inputs() - 1));
  return YieldWithAxis(
      n, n.input(axis_first ? 0 : n.num_inputs() - 1), parts,
      [](int64_t axis) { return ops::kConcat({.axis = axis}); });
}

absl::Status LowerPack(NodeContext& n) {
  return n.Yield(n.Add(ops::kStack({.axis = n.Int("axis", 0)}), n.inputs()));
}

absl::Status LowerUnpack(NodeContext& n) {
  return n.YieldAll(n.Add(
      ops::kUnstack({.axis = n.Int("axis", 0), .num_outputs = n.Int("num")}),
      n.inputs()));
}

absl::Status Split(NodeContext& n, Value axis, const Outputs& inputs) {
  const int64_t parts = n.Int("num_split");
  return YieldWithAxis(n, axis, inputs, [&](int64_t chosen) {
    return ops::kSplit({.axis = chosen, .num_outputs = parts});
  });
}

absl::Status LowerSplit(NodeContext& n) {
  return Split(n, n.input(0), {n.input(1)});
}

absl::Status LowerSplitV(NodeContext& n) {
  return Split(n, n.input(2), {n.input(0), n.input(1)});
}

absl::Status LowerConjugateTranspose(NodeContext& n) {
  const Value y = n.Add(ops::kTranspose, n.inputs());
  return n.Yield(IsComplex(n.dtype(0)) ? Unary(ops::kConj, y) : y);
}

absl::Status LowerInvertPermutation(NodeContext& n) {
  const Value count = n.Add(ops::kSize({.dtype = n.dtype(0)}), n.inputs());
  const Value positions = Iota(count);
  const Value inverse =
      n.Add(ops::kScatterElements, {n.input(0), n.input(0), positions});
  const Value undone = Gather(inverse, n.input(0));
  n.Add(ops::kAssert({.message = "a position occurs twice"}),
        {Binary(ops::kEqual, undone, positions)});
  return n.Yield(inverse);
}

absl::Status LowerReverseByMask(NodeContext& n) {
  const Value axes = Unary(ops::kNonZero, n.input(1));
  return n.Yield(Binary(ops::kReverse, n.input(0), AsVector(axes)));
}

absl::Status LowerReverseSequence(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kReverseSequence({.batch_axis = n.Int("batch_dim", 0),
                                   .time_axis = n.Int("seq_dim")}),
            n.inputs()));
}

absl::Status LowerMirrorPad(NodeContext& n) {
  const std::string mode = n.String("mode");
  if (mode != "REFLECT" && mode != "SYMMETRIC") {
    return Invalid("there is no mode '", mode, "'");
  }
  return n.Yield(
      n.Add(ops::kPad({.mode = mode == "REFLECT" ? ops::PadMode::kReflect
                                                 : ops::PadMode::kSymmetric,
                       .strict = true}),
            n.inputs()));
}

Lowering ExchangingDepth(const OpWith<ops::DepthToSpaceAttrs>& op) {
  return [&op](NodeContext& n) {
    const bool channels_first = n.Choice("data_format", {"NHWC", "NCHW"}) == 1;
    return n.YieldAll(n.Add(
        op({.block = n.Int("block_size"), .channels_first = channels_first}),
        n.inputs()));
  };
}

Lowering ExchangingSquareBatch(const Op& op) {
  return [&op](NodeContext& n) {
    const int64_t block = n.Int("block_size");
    return n.YieldAll(
        n.Add(op, {n.input(0), n.IntsLiteral({block, block}), n.input(1)}));
  };
}

// A negative count of diagonals stands for all of them.
absl::Status LowerBandPart(NodeContext& n) {
  const auto count = [&](int i) {
    const Value given = Cast(n.input(i), DType::kInt64);
    return Select(Binary(ops::kLess, given, n.IntLiteral(0)),
                  n.IntLiteral(std::numeric_limits<int64_t>::max()), given);
  };
  return n.Yield(
      n.Add(ops::kBand, {n.input(0), Unary(ops::kNeg, count(1)), count(2)}));
}

// `op` for each of the three versions of a TensorFlow op on diagonals. The
// first has only the main diagonal, and lacks the inputs that say otherwise.
Lowering OnDiagonals(const OpWith<ops::DiagonalsAttrs>& op) {
  return [&op](NodeContext& n) {
    Outputs inputs = n.inputs();
    if (n.num_inputs() < op.min_inputs) {
      inputs.push_back(n.IntLiteral(0));
      if (&op == &ops::kFromDiagonals) {
        inputs.insert(inputs.end(), 2, n.IntLiteral(-1));
      }
      if (&op != &ops::kSetDiagonals) {
        ASSIGN_OR_RETURN(inputs.emplace_back(), Zero(n, n.dtype(0)));
      }
    }
    static constexpr absl::string_view kAligns[] = {"RIGHT_LEFT", "LEFT_RIGHT",
                                                    "LEFT_LEFT", "RIGHT_RIGHT"};
    const absl::string_view align = n.op().ends_with("V3")
                                        ? kAligns[n.Choice("align", kAligns)]
                                        : "LEFT_LEFT";
    return n.YieldAll(
        n.Add(op({.right_align_upper = absl::StartsWith(align, "RIGHT"),
                  .right_align_lower = absl::EndsWith(align, "RIGHT")}),
              inputs));
  };
}

// Diag and DiagPart treat a tensor of rank 2k as a square matrix.
absl::Status LowerDiag(NodeContext& n) {
  ASSIGN_OR_RETURN(const Value zero, Zero(n, n.dtype(0)));
  const Value flat = AsVector(n.input(0));
  const Value matrix =
      n.Add(ops::kFromDiagonals,
            {flat, n.IntLiteral(0), n.IntLiteral(-1), n.IntLiteral(-1), zero});
  const Value shape = ShapeOf(n.input(0));
  return n.Yield(Reshape(matrix, Concat({shape, shape})));
}

absl::Status LowerDiagPart(NodeContext& n) {
  ASSIGN_OR_RETURN(const Value zero, Zero(n, n.dtype(0)));
  const Value half =
      n.Add(ops::kSplit({.num_outputs = 2}), {ShapeOf(n.input(0))});
  const Value side = Unary(ops::kReduceProd, half);
  const Value matrix = Reshape(n.input(0), n.Add(ops::kStack, {side, side}));
  return n.Yield(
      Reshape(n.Add(ops::kDiagonals, {matrix, n.IntLiteral(0), zero}), half));
}

}  // namespace

void AddArrayLowerings(LoweringTable& table) {
  table.Add("Shape", Describing(ops::kShape));
  table.Add("ShapeN", LowerShapeN);
  table.Add("Size", Describing(ops::kSize));
  table.Add("Rank", Describing(ops::kRank));
  table.Add("BroadcastArgs", Direct(ops::kBroadcastShapes));
  table.Add("BroadcastGradientArgs", LowerBroadcastAxes, "r0 r1");

  table.Add("Reshape", Direct(ops::kReshape));
  table.Add("Squeeze", LowerSqueeze);
  table.Add("ExpandDims", Direct(ops::kExpandDims));
  table.Add("EnsureShape", LowerEnsureShape);
  table.Add("Bitcast", LowerBitcast);

  table.Add("Fill", Direct(ops::kFill));
  table.Add("ZerosLike", LowerZerosLike);
  table.Add("OnesLike", LowerOnesLike);
  table.Add("Empty", LowerEmpty);
  table.Add("Range", Direct(ops::kRange({.strict = true})));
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
  table.Add("Pad", Direct(ops::kPad({.strict = true})));
  table.Add("PadV2", Direct(ops::kPad({.strict = true})));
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
}

}  // namespace sluice::tensorflow
