// Quantising, dequantising, and the float ops that run between the two.

#include "graph/import/onnx/ops/quantized/quantize.h"

#include <cmath>
#include <optional>
#include <vector>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/conv/pool.h"
#include "graph/import/onnx/ops/conv/window.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"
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
  Value x = AsFloat(n.input(i));
  if (n.has_input(i + 2)) x = x - AsFloat(AsScalar(n.input(i + 2)));
  return x * AsScalar(n.input(i + 1));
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
  if (precision == DType::kFloat16) {
    const auto half = [](Value y) {
      return AsFloat(RoundTo(AsFloat(y), DType::kFloat16));
    };
    x = half(half(x) / half(scale));
    scale = x.Like(1);
  }
  return n.Yield(Quantize(x, scale, zero, n.is_four_bit(2) ? 4 : 0));
}

absl::Status LowerDequantizeLinear(NodeContext& n) {
  const Value x = n.input(0);
  const Value scale = n.input(1);
  Value y = AsFloat(x);
  if (n.has_input(2)) y = y - AsFloat(Spread(n.input(2), x));
  return n.Yield(Cast(y * AsFloat(Spread(scale, x)),
                      n.Type("output_dtype", scale.dtype())));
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

Value Softmax(Value x) {
  LoweringContext& n = x.node();
  return Unary(
      ops::kSoftmax({.axis = n.Int("axis", -1), .to_end = n.Int("opset") < 13}),
      x);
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

// The fields of `bits` bits in each byte, lowest first, along the last axis.
Value Unpack(Value bytes, int64_t bits) {
  if (bits == 8) return bytes;
  LoweringContext& n = bytes.node();
  const Value shifts =
      Cast(Iota(n.IntLiteral(8 / bits)) * n.IntLiteral(bits), DType::kUint8);
  const Value fields =
      Binary(ops::kBitwiseAnd,
             Binary(ops::kShiftRight, ExpandDims(bytes, {-1}), shifts),
             bytes.Like((1 << bits) - 1));
  return Reshape(fields, {0, -1});
}

// The weights are expanded to floats once, by constant folding.
absl::Status LowerMatMulNBits(NodeContext& n) {
  const int64_t bits = n.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) return Unsupported(bits, " bits");
  if (n.has_input(4)) return Unsupported("g_idx");
  if (n.Bool("weight_prepacked", false)) return Unsupported("weight_prepacked");
  n.Ignore({"accuracy_level"});  // the least that will do
  const int64_t columns = n.Int("N");
  const Value scales = Reshape(n.input(2), {columns, -1, 1});
  Value zeros = scales.Like(1 << (bits - 1));
  if (n.has_input(3)) {
    zeros = Reshape(n.input(3), {columns, -1});
    if (zeros.dtype() == DType::kUint8) zeros = Unpack(zeros, bits);
    zeros = n.Add(ops::kSlice,
                  {Cast(ExpandDims(zeros, {2}), scales.dtype()),
                   n.IntsLiteral({0}), DimAt(scales, 1), n.IntsLiteral({1})});
  }
  const Value blocks = Reshape(Unpack(Reshape(n.input(1), {columns, -1}), bits),
                               {columns, -1, n.Int("block_size")});
  const Value weights =
      Reshape((Cast(blocks, scales.dtype()) - zeros) * scales, {columns, -1});
  const Value y = Binary(ops::kMatMul({.transpose_b = true}), n.input(0),
                         Slice(weights, 1, 0, n.Int("K")));
  return n.Yield(n.has_input(5) ? y + n.input(5) : y);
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

void AddQuantizeLowerings(OpTable& table) {
  table.Add("DequantizeLinear", LowerDequantizeLinear);
  table.Add("DynamicQuantizeLinear", LowerDynamicQuantizeLinear);
  table.Add("QuantizeLinear", LowerQuantizeLinear);

  table.Add("com.microsoft.DequantizeLinear", LowerDequantizeLinear);
  table.Add("com.microsoft.MatMulNBits", LowerMatMulNBits);
  table.Add("com.microsoft.QLinearAdd", LowerQLinearBinary<ops::kAdd>);
  table.Add("com.microsoft.QLinearAveragePool",
            LowerQLinear<AveragePoolInAnyLayout>);
  table.Add("com.microsoft.QLinearConcat", LowerQLinearConcat);
  table.Add("com.microsoft.QLinearGlobalAveragePool",
            LowerQLinear<GlobalAveragePool>);
  table.Add("com.microsoft.QLinearLeakyRelu", LowerQLinear<LeakyRelu>);
  table.Add("com.microsoft.QLinearMul", LowerQLinearBinary<ops::kMul>);
  table.Add("com.microsoft.QLinearSigmoid", LowerQLinear<Sigmoid>);
  table.Add("com.microsoft.QLinearSoftmax", LowerQLinear<Softmax>);
  table.Add("com.microsoft.QuantizeLinear", LowerQuantizeLinear);
}

}  // namespace sluice::onnx
