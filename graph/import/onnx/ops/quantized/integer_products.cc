// Products and convolutions of 8-bit integers, ONNX Runtime's own included.

#include "graph/ops/quantized/integer_products.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/conv/conv.h"
#include "graph/import/onnx/ops/conv/window.h"
#include "graph/import/onnx/ops/linalg/matmul.h"
#include "graph/import/onnx/ops/linalg/projected_attention.h"
#include "graph/import/onnx/ops/quantized/quantize.h"

namespace sluice::onnx {
namespace {

// A scale or zero point as a scalar, if it is known to be one value.
Value Simplified(Value parameter) {
  return parameter.info().size() == 1 ? AsScalar(parameter) : parameter;
}

// The int32 product of inputs a and b, less their zero points.
Value IntegerProduct(NodeContext& n, int a, int b, int a_zero, int b_zero) {
  return n.Add(ops::kIntegerMatMul, {n.input(a), n.input(b),
                                     ZeroPoint(n, a_zero, n.input(a).dtype()),
                                     ZeroPoint(n, b_zero, n.input(b).dtype())});
}

// The same for a convolution of x. Only the result is channels last.
Value IntegerConvolution(Value x, int rank, int filter, int x_zero,
                         int filter_zero) {
  LoweringContext& n = x.node();
  return n.Add(ops::kIntegerConv(ConvAttrsOf(n)),
               {ConvolvedImage(x, n.input(filter), rank), n.input(filter),
                ZeroPoint(n, x_zero, x.dtype()),
                ZeroPoint(n, filter_zero, n.input(filter).dtype())});
}

// Integer sums, each worth `unit`, in the scale and zero point of inputs i and
// i + 1.
Value Requantize(Value sums, Value unit, int i) {
  LoweringContext& n = sums.node();
  const Value factor = unit / AsFloat(Simplified(n.input(i)));
  return Quantize(AsFloat(sums) * factor, factor.Like(1),
                  Simplified(n.input(i + 1)));
}

absl::Status LowerMatMulInteger(NodeContext& n) {
  return n.Yield(IntegerProduct(n, 0, 1, 2, 3));
}

absl::Status LowerConvInteger(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(1));
  return n.Yield(
      ToChannelsFirst(IntegerConvolution(n.input(0), rank, 1, 2, 3), rank));
}

absl::Status LowerQLinearMatMul(NodeContext& n) {
  Value row_scale = AsFloat(Simplified(n.input(1)));
  // A vector has one value for each row, so it becomes a column.
  if (row_scale.rank() == 1) {
    row_scale = ExpandDims(row_scale, {1});
  } else if (row_scale.rank() < 0) {
    const Value ones = Fill(
        AsVector(Cast(HasRank(row_scale, 1), DType::kInt64)), n.IntLiteral(1));
    row_scale = Reshape(row_scale, Concat({ShapeOf(row_scale), ones}));
  }
  return n.Yield(Requantize(IntegerProduct(n, 0, 3, 2, 5),
                            row_scale * AsFloat(Simplified(n.input(4))), 6));
}

absl::Status LowerQLinearConv(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(3));
  const bool last = n.Bool("channels_last", false);  // ONNX Runtime's addition
  const Value x = last ? ToChannelsFirst(n.input(0), rank) : n.input(0);
  Value sums = IntegerConvolution(x, rank, 3, 2, 5);
  if (n.has_input(8)) sums = sums + n.input(8);
  const Value unit = Simplified(n.input(1)) * Simplified(n.input(4));
  const Value y = Requantize(sums, unit, 6);
  return n.Yield(last ? y : ToChannelsFirst(y, rank));
}

absl::Status LowerMatMulIntegerToFloat(NodeContext& n) {
  const Value y =
      AsFloat(IntegerProduct(n, 0, 1, 4, 5)) * (n.input(2) * n.input(3));
  return n.Yield(n.has_input(6) ? y + n.input(6) : y);
}

absl::Status LowerDynamicQuantizeMatMul(NodeContext& n) {
  const Value y = QuantizingProduct(n.input(0), n.input(1), n.input(2),
                                    ZeroPoint(n, 3, n.input(1).dtype()));
  return n.Yield(n.has_input(4) ? y + n.input(4) : y);
}

// Only the projection is in integers. The schema demands offsets, but the
// quantiser leaves them out for T5.
absl::Status LowerQAttention(NodeContext& n) {
  const Value unit = AsFloat(n.input(3)) * AsFloat(n.input(4));
  const Value product = AsFloat(IntegerProduct(n, 0, 1, 6, 7)) * unit;
  return YieldSelfAttention(Cast(product, n.input(3).dtype()),
                            {.offsets = 2, .mask = 5, .past = 8});
}

absl::Status LowerQGemm(NodeContext& n) {
  const auto operand = [&](int i, const char* transposed) {
    return n.Bool(transposed, false) ? Transpose(n.input(i), {1, 0})
                                     : n.input(i);
  };
  Value sums = n.Add(
      ops::kIntegerMatMul,
      {operand(0, "transA"), operand(3, "transB"), n.input(2), n.input(5)});
  if (n.has_input(6)) sums = sums + n.input(6);
  const Value unit = n.input(1) * n.Float("alpha", 1) * n.input(4);
  return n.Yield(n.has_input(7) ? Requantize(sums, unit, 7)
                                : AsFloat(sums) * unit);
}

}  // namespace

void AddIntegerProductLowerings(OpTable& table) {
  table.Add("ConvInteger", LowerConvInteger);
  table.Add("MatMulInteger", LowerMatMulInteger);
  table.Add("QLinearConv", LowerQLinearConv);
  table.Add("QLinearMatMul", LowerQLinearMatMul);
  table.Add("com.microsoft.DynamicQuantizeMatMul", LowerDynamicQuantizeMatMul);
  table.Add("com.microsoft.MatMulIntegerToFloat", LowerMatMulIntegerToFloat);
  table.Add("com.microsoft.QAttention", LowerQAttention);
  table.Add("com.microsoft.QGemm", LowerQGemm);
  table.Add("com.microsoft.QLinearConv", LowerQLinearConv);
}

}  // namespace sluice::onnx
