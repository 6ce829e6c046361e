// Quantising, dequantising, and the float ops that run between the two.

#include "graph/import/onnx/ops/quantized/quantize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/conv/pool.h"
#include "graph/import/onnx/ops/conv/window.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/quantized/narrow.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// A scale or zero point for all of x, for each slice along the node's axis or
// for each block along it, in a form that broadcasts against x.
Value Spread(Value parameter, Value x) {
  LoweringContext& n = x.node();
  const int64_t axis = n.Int("axis", 1);
  const int64_t block = n.Int("block_size", 0);
  if (parameter.info().size() == 1) return AsScalar(parameter);
  if (block <= 0 && parameter.info().size() < 0) {
    // It may yet be one value, and then x need not have the axis.
    const Value position = axis < 0 ? Unary(ops::kRank, x) + n.IntLiteral(axis)
                                    : n.IntLiteral(axis);
    return Reshape(parameter,
                   Select(Binary(ops::kEqual, AxesFrom(x, 0), position),
                          n.IntLiteral(-1), n.IntLiteral(1)));
  }
  if (block <= 0) return AlongAxis(parameter, x, axis);
  return Gather(parameter, Iota(DimAt(x, axis)) / n.IntLiteral(block), axis);
}

// To the scale and zero point that are inputs i and i + 1.
Value QuantizeAs(Value x, int i, DType fallback) {
  LoweringContext& n = x.node();
  return Quantize(x, AsScalar(n.input(i)),
                  AsScalar(ZeroPoint(n, i + 1, fallback)));
}

// The floats of the tensor, scale and zero point that are inputs from i on.
Value Dequantized(NodeContext& n, int i) {
  return n.Add(ops::kDequantize,
               {n.input(i), AsScalar(n.input(i + 1)),
                AsScalar(ZeroPoint(n, i + 2, n.input(i).dtype()))});
}

absl::Status LowerQuantizeLinear(NodeContext& n) {
  // The first applies only to 8-bit floats, and the second must agree with a
  // zero point.
  n.Ignore({"saturate", "output_dtype"});
  Value x = n.input(0);
  const Value zero = n.has_input(2)
                         ? Spread(n.input(2), x)
                         : n.Scalar(n.Type("output_dtype", DType::kUint8), 0);
  Value scale = Spread(n.input(1), x);
  // Opset 23 was the first to say in which dtype to divide.
  const DType precision =
      n.Type("precision", n.opset() < 23 ? DType::kFloat32 : scale.dtype());
  if (precision == DType::kFloat64) return Unsupported("precision float64");
  if (IsHalf(precision)) {
    const auto half = [&](Value y) {
      return AsFloat(RoundTo(AsFloat(y), precision));
    };
    x = half(half(x) / half(scale));
    scale = x.Like(1);
  }
  return n.Yield(Quantize(x, scale, zero, n.is_four_bit(2) ? 4 : 0));
}

Value DequantizedFloats(NodeContext& n) {
  const Value x = n.input(0);
  const Value scale = AsFloat(n.input(1));
  const Value zero = ZeroPoint(n, 2, x.dtype());
  const int64_t scales = scale.info().size();
  const bool one_zero = zero.info().size() == 1;
  if (DTypeSize(x.dtype()) > 1 || scales < 0 || (scales == 1 && !one_zero)) {
    return (AsFloat(x) - AsFloat(Spread(zero, x))) * Spread(scale, x);
  }
  const ops::DequantizeAttrs attrs = {
      .axis = n.Int("axis", 1),
      .block = std::max<int64_t>(n.Int("block_size", 0), 0),
      .bits =
          n.is_four_bit(0) && (!n.has_input(2) || n.is_four_bit(2)) ? 4 : 8};
  if (scales == 1) {
    return n.Add(ops::kDequantize({.bits = attrs.bits}),
                 {x, AsScalar(scale), AsScalar(zero)});
  }
  return n.Add(ops::kDequantizeAlong(attrs),
               {x, scale, one_zero ? AsScalar(zero) : zero});
}

absl::Status LowerDequantizeLinear(NodeContext& n) {
  return n.Yield(
      Cast(DequantizedFloats(n), n.Type("output_dtype", n.input(1).dtype())));
}

absl::Status LowerDynamicQuantizeLinear(NodeContext& n) {
  return n.YieldAll(n.Add(ops::kDynamicQuantize, n.inputs()));
}

template <const auto& kOp>
absl::Status LowerQLinearBinary(NodeContext& n) {
  return n.Yield(QuantizeAs(Binary(kOp, Dequantized(n, 0), Dequantized(n, 3)),
                            6, n.input(0).dtype()));
}

// The float op between dequantising inputs 0 to 2 and quantising to 3 and 4.
template <Value (*kApply)(Value)>
absl::Status LowerQLinear(NodeContext& n) {
  return n.Yield(QuantizeAs(kApply(Dequantized(n, 0)), 3, n.input(0).dtype()));
}

Value Sigmoid(Value x) { return Unary(ops::kSigmoid, x); }

Value LeakyRelu(Value x) {
  return Unary(ops::kLeakyRelu({.alpha = x.node().Float("alpha", 0.01F)}), x);
}

// ONNX Runtime cuts the number of steps between 0 and 1 to an integer. For the
// usual scale of 1/255 in float32, that makes 254.
absl::Status LowerQLinearSoftmax(NodeContext& n) {
  const Value y = Unary(
      ops::kSoftmax({.axis = n.Int("axis", -1), .to_end = n.Int("opset") < 13}),
      Dequantized(n, 0));
  const Value steps = Unary(ops::kFloor, y.Like(1) / AsScalar(n.input(3)));
  return n.Yield(Quantize(y * steps, y.Like(1),
                          AsScalar(ZeroPoint(n, 4, n.input(0).dtype()))));
}

Value AveragePoolInAnyLayout(Value x) {
  if (x.node().Bool("channels_last", false)) {
    return AveragePool(x, /*whole_windows=*/true);
  }
  const int rank = ImageRank(x);
  return ToChannelsFirst(
      AveragePool(ToChannelsLast(x, rank), /*whole_windows=*/true), rank);
}

Value GlobalAveragePool(Value x) {
  const Value axes = x.node().Bool("channels_last", false)
                         ? Slice(AxesFrom(x, 1), 0, 0, -1)
                         : AxesFrom(x, 2);
  return Binary(ops::kReduceMean({.keep_dims = true}), x, axes);
}

absl::Status LowerQLinearConcat(NodeContext& n) {
  std::vector<Value> parts = {Dequantized(n, 2)};
  for (int i = 5; i < n.num_inputs(); i += 3) {
    parts.push_back(Dequantized(n, i));
  }
  return n.Yield(
      QuantizeAs(Concat(parts, n.Int("axis")), 0, n.input(2).dtype()));
}

absl::Status LowerQLinearWhere(NodeContext& n) {
  const Value y = Select(n.input(0), Dequantized(n, 1), Dequantized(n, 4));
  return n.Yield(QuantizeAs(y, 7, n.input(1).dtype()));
}

}  // namespace

Value AsFloat(Value x) { return Cast(x, DType::kFloat32); }

Value ZeroPoint(LoweringContext& n, int i, DType dtype) {
  return n.has_input(i) ? n.input(i) : n.Scalar(dtype, 0);
}

Value Quantize(Value x, Value scale, Value zero, int bits) {
  LoweringContext& n = x.node();
  const DType dtype = zero.dtype();
  if (bits == 0) bits = 8 * static_cast<int>(DTypeSize(dtype));
  if (!IsInteger(dtype) || bits > 16) {
    n.Note(Invalid("cannot quantise to ", NameOf(dtype)));
  }
  if (bits == 8 && scale.rank() == 0 && zero.rank() == 0) {
    return n.Add(ops::kQuantize, {AsFloat(x), AsFloat(scale), zero});
  }
  const double lowest = IsSignedInteger(dtype) ? -std::exp2(bits - 1) : 0;
  const Value y =
      Unary(ops::kRound, AsFloat(x) / AsFloat(scale)) + AsFloat(zero);
  // NaN becomes the lowest value, as it does above.
  const Value raised =
      Select(Binary(ops::kGreater, y, y.Like(lowest)), y, y.Like(lowest));
  return Cast(
      Binary(ops::kMinimum, raised, y.Like(lowest + std::exp2(bits) - 1)),
      dtype);
}

absl::Status CheckBlockSize(int64_t block) {
  if (block >= ops::kBlockMultiple && block <= INT32_MAX &&
      std::has_single_bit(static_cast<uint64_t>(block))) {
    return absl::OkStatus();
  }
  return Invalid("block_size is ", block, ", not a power of two from 16 on");
}

void AddQuantizeLowerings(OpTable& table) {
  table.Add("DequantizeLinear", LowerDequantizeLinear);
  table.Add("DynamicQuantizeLinear", LowerDynamicQuantizeLinear);
  table.Add("QuantizeLinear", LowerQuantizeLinear);

  table.Add("com.microsoft.DequantizeLinear", LowerDequantizeLinear);
  table.Add("com.microsoft.QLinearAdd", LowerQLinearBinary<ops::kAdd>);
  table.Add("com.microsoft.QLinearAveragePool",
            LowerQLinear<AveragePoolInAnyLayout>);
  table.Add("com.microsoft.QLinearConcat", LowerQLinearConcat);
  table.Add("com.microsoft.QLinearGlobalAveragePool",
            LowerQLinear<GlobalAveragePool>);
  table.Add("com.microsoft.QLinearLeakyRelu", LowerQLinear<LeakyRelu>);
  table.Add("com.microsoft.QLinearMul", LowerQLinearBinary<ops::kMul>);
  table.Add("com.microsoft.QLinearSigmoid", LowerQLinear<Sigmoid>);
  table.Add("com.microsoft.QLinearSoftmax", LowerQLinearSoftmax);
  table.Add("com.microsoft.QLinearWhere", LowerQLinearWhere);
  table.Add("com.microsoft.QuantizeLinear", LowerQuantizeLinear);
}

}  // namespace sluice::onnx
