// Ops that make, describe and rearrange tensors.

#include "graph/ops/array/array.h"

#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"

namespace sluice::onnx {
namespace {

absl::Status LowerConstant(NodeContext& n) {
  for (const char* name : {"value", "sparse_value"}) {
    if (n.Has(name)) return n.Yield(n.AttributeLiteral(name));
  }
  const auto yield = [&](const Tensor& value) {
    return n.Yield(n.Literal(value));
  };
  if (n.Has("value_int")) return yield(Tensor::Scalar(n.Int("value_int")));
  if (n.Has("value_ints")) {
    return yield(Tensor::Vector(n.IntsOrNone("value_ints")));
  }
  if (n.Has("value_float")) {
    return yield(Tensor::Scalar(n.Float("value_float")));
  }
  if (n.Has("value_floats")) {
    return yield(Tensor::Vector(n.FloatsOrNone("value_floats")));
  }
  if (n.Has("value_string")) {
    return yield(Tensor::Scalar(n.String("value_string")));
  }
  if (n.Has("value_strings")) {
    return yield(Tensor::Vector(n.StringsOrNone("value_strings")));
  }
  return Invalid("there is no value");
}

absl::Status LowerConstantOfShape(NodeContext& n) {
  const Value element = n.Has("value") ? n.AttributeLiteral("value")
                                       : n.Scalar(DType::kFloat32, 0);
  return n.Yield(Fill(n.input(0), element));
}

absl::Status LowerIdentity(NodeContext& n) { return n.Yield(n.input(0)); }

absl::Status LowerShape(NodeContext& n) {
  return n.Yield(ShapeOf(n.input(0), n.Int("start", 0), n.Int("end", kToEnd)));
}

absl::Status LowerRange(NodeContext& n) {
  n.Ignore({"stash_type"});  // no element is computed in less than float32
  return n.Yield(n.Add(ops::kRange, {AsScalar(n.input(0)), AsScalar(n.input(1)),
                                     AsScalar(n.input(2))}));
}

absl::Status LowerReshape(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kReshape({.copy_zeros = !n.Bool("allowzero", false)}), n.inputs()));
}

absl::Status LowerFlatten(NodeContext& n) {
  return n.Yield(n.Add(ops::kFlatten({.axis = n.Int("axis", 1)}), n.inputs()));
}

template <const auto& kOp>
absl::Status LowerWithAxes(NodeContext& n) {
  Outputs inputs = {n.input(0)};
  AppendInputOrInts(n, 1, "axes", inputs);
  return n.Yield(n.Add(kOp, inputs));
}

absl::Status LowerTranspose(NodeContext& n) {
  const absl::Span<const int64_t> perm = n.IntsOrNone("perm");
  return n.Yield(perm.empty() ? Unary(ops::kTranspose, n.input(0))
                              : Transpose(n.input(0), perm));
}

absl::Status LowerExpand(NodeContext& n) {
  return n.Yield(n.Add(ops::kBroadcastTo({.two_way = true}), n.inputs()));
}

absl::Status LowerConcat(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kConcat({.axis = n.Int("axis"), .skip_empty = true}), n.inputs()));
}

absl::Status LowerSplit(NodeContext& n) {
  if (n.num_outputs() > kMaxOutputs) {
    return Invalid("cannot split into more than ", kMaxOutputs, " parts");
  }
  if (const int64_t parts = n.Int("num_outputs", n.num_outputs());
      parts != n.num_outputs()) {
    return Invalid("it has ", n.num_outputs(), " outputs for ", parts,
                   " parts");
  }
  Outputs inputs = {n.input(0)};
  AppendInputOrInts(n, 1, "split", inputs);
  const Value parts = n.Add(ops::kSplit({.axis = n.Int("axis", 0),
                                         .num_outputs = n.num_outputs(),
                                         .uneven = n.opset() >= 18}),
                            inputs);
  return n.YieldAll(parts);
}

absl::Status LowerSlice(NodeContext& n) {
  Outputs inputs = {n.input(0)};
  if (!AppendInputOrInts(n, 1, "starts", inputs) ||
      !AppendInputOrInts(n, 2, "ends", inputs)) {
    return Invalid("the starts or the ends are missing");
  }
  const bool has_axes = AppendInputOrInts(n, 3, "axes", inputs);
  if (n.has_input(4)) {
    if (!has_axes) inputs.push_back(n.IntsLiteral({}));
    inputs.push_back(n.input(4));
  }
  return n.Yield(n.Add(ops::kSlice, inputs));
}

Value ZeroLike(Value x) {
  return x.dtype() == DType::kString
             ? x.node().Literal(Tensor::Scalar(std::string()))
             : x.Like(0);
}

// From all beginnings and then all ends, to a pair for each axis.
Value PadPairs(Value pads) { return Transpose(Reshape(pads, {2, -1}), {1, 0}); }

absl::Status LowerPad(NodeContext& n) {
  using enum ops::PadMode;
  constexpr ops::PadMode kModes[] = {kConstant, kReflect, kEdge, kWrap};
  const int mode = n.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Value x = n.input(0);
  const Value pads =
      n.opset() < 11 ? n.IntsLiteral(n.IntsOrNone("pads")) : n.input(1);
  Outputs inputs = {x, PadPairs(pads)};
  if (n.Has("value")) {
    inputs.push_back(x.Like(n.Float("value")));
  } else if (n.has_input(2) && n.input(2).info().size() != 0) {
    inputs.push_back(n.input(2));
  } else if (n.has_input(3)) {
    inputs.push_back(ZeroLike(x));
  }
  if (n.has_input(3)) inputs.push_back(n.input(3));
  return n.Yield(n.Add(ops::kPad({.mode = kModes[mode]}), inputs));
}

absl::Status LowerCenterCropPad(NodeContext& n) {
  const Value x = n.input(0);
  const Value axes =
      n.Has("axes") ? n.IntsLiteral(n.IntsOrNone("axes")) : AxesFrom(x, 0);
  const Value growth =
      Cast(n.input(1), DType::kInt64) -
      Binary(ops::kGather({.negative = true}), ShapeOf(x), axes);
  const Value before = growth / 2;
  const Value pads = PadPairs(Concat({before, growth - before}));
  return n.Yield(n.Add(ops::kPad, {x, pads, ZeroLike(x), axes}));
}

absl::Status LowerReverseSequence(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kReverseSequence({.batch_axis = n.Int("batch_axis", 1),
                                   .time_axis = n.Int("time_axis", 0)}),
            n.inputs()));
}

template <const auto& kOp>
absl::Status LowerBlocks(NodeContext& n) {
  return n.Yield(
      n.Add(kOp({.block = n.Int("blocksize"),
                 .channels_first = true,
                 .channel_major = n.Choice("mode", {"DCR", "CRD"}) == 1}),
            n.inputs()));
}

absl::Status LowerTrilu(NodeContext& n) {
  const Value x = n.input(0);
  const Value k = n.has_input(1) ? AsScalar(n.input(1)) : n.IntLiteral(0);
  // No dimension reaches kMaxTensorBytes, and so no diagonal does.
  return n.Yield(
      n.Bool("upper", true)
          ? n.Add(ops::kBand, {x, k, n.IntLiteral(kMaxTensorBytes)})
          : n.Add(ops::kBand, {x, n.IntLiteral(-kMaxTensorBytes), k}));
}

absl::Status LowerEyeLike(NodeContext& n) {
  const Value x = n.input(0);
  const Value ones = Fill(ShapeOf(x), n.Scalar(n.Type("dtype", x.dtype()), 1));
  const Value k = n.IntLiteral(n.Int("k", 0));
  return n.Yield(n.Add(ops::kBand, {ones, k, k}));
}

// A vector becomes a matrix of one row.
Value AtLeastMatrix(Value x) {
  if (x.rank() >= 2) return x;
  LoweringContext& n = x.node();
  const Value shape =
      Binary(ops::kBroadcastShapes, ShapeOf(x), n.IntsLiteral({1, 1}));
  return Reshape(x, shape);
}

absl::Status LowerArrayFeatureExtractor(NodeContext& n) {
  const Value x = AtLeastMatrix(n.input(0));
  return n.Yield(Gather(x, Reshape(n.input(1), {-1}), -1));
}

absl::Status LowerFeatureVectorizer(NodeContext& n) {
  const absl::Span<const int64_t> widths = n.IntsOrNone("inputdimensions");
  if (widths.empty() || std::ssize(widths) != n.num_inputs()) {
    return Invalid("each input needs one of the inputdimensions");
  }
  std::vector<Value> parts;
  for (int i = 0; i < n.num_inputs(); ++i) {
    const Value rows =
        Unary(ops::kFlatten({.axis = 1}), AtLeastMatrix(n.input(i)));
    const Value missing = n.IntsLiteral({widths[i]}) - DimAt(rows, 1);
    const Value pads = Concat({n.IntsLiteral({0, 0, 0}), missing});
    parts.push_back(
        Binary(ops::kPad, Cast(rows, DType::kFloat32), Reshape(pads, {2, 2})));
  }
  return n.Yield(Concat(parts, 1));
}

absl::Status LowerZipMap(NodeContext& n) {
  // The scores stay a tensor, in the order of the labels.
  n.Ignore({"classlabels_int64s", "classlabels_strings"});
  return n.Yield(n.Add(ops::kIdentity, n.inputs()));
}

}  // namespace

void AddArrayLowerings(OpTable& table) {
  table.Add("CenterCropPad", LowerCenterCropPad);
  table.Add("Concat", LowerConcat, 4);
  table.Add("Constant", LowerConstant);
  table.Add("ConstantOfShape", LowerConstantOfShape);
  table.Add("DepthToSpace", LowerBlocks<ops::kDepthToSpace>);
  table.Add("Expand", LowerExpand);
  table.Add("EyeLike", LowerEyeLike);
  table.Add("Flatten", LowerFlatten);
  table.Add("Identity", LowerIdentity);
  table.Add("Pad", LowerPad, 2);
  table.Add("Range", LowerRange);
  table.Add("Reshape", LowerReshape, 5);
  table.Add("ReverseSequence", LowerReverseSequence);
  table.Add("Shape", LowerShape);
  table.Add("Size", LowerAs<ops::kSize>);
  table.Add("Slice", LowerSlice);
  table.Add("SpaceToDepth", LowerBlocks<ops::kSpaceToDepth>);
  table.Add("Split", LowerSplit, 2);
  table.Add("Squeeze", LowerWithAxes<ops::kSqueeze>);
  table.Add("Tile", LowerAs<ops::kTile>, 6);
  table.Add("Transpose", LowerTranspose);
  table.Add("Trilu", LowerTrilu);
  table.Add("Unsqueeze", LowerWithAxes<ops::kExpandDims>);
  table.Add("ai.onnx.ml.ArrayFeatureExtractor", LowerArrayFeatureExtractor);
  table.Add("ai.onnx.ml.FeatureVectorizer", LowerFeatureVectorizer);
  table.Add("ai.onnx.ml.ZipMap", LowerZipMap);
  table.Add("com.microsoft.Trilu", LowerTrilu);
}

}  // namespace sluice::onnx
