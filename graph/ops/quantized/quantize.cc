#include "graph/ops/quantized/quantize.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

// Checks that inputs i and i + 1 are a scalar scale and zero point.
absl::Status ExpectScalars(const ShapeContext& c, int i) {
  RETURN_IF_ERROR(ExpectDType(c.input(i), DType::kFloat32, "the scale"));
  RETURN_IF_ERROR(ExpectRank(c.input(i), 0, "the scale"));
  RETURN_IF_ERROR(ExpectRank(c.input(i + 1), 0, "the zero point"));
  return ExpectBytes(c.input(i + 1), "the zero point");
}

// Checks that input i holds bytes, and that i + 2 has their dtype.
absl::Status ExpectCodes(const ShapeContext& c, int i) {
  RETURN_IF_ERROR(ExpectBytes(c.input(i), "the input"));
  if (c.input(i).dtype == DType::kUnknown) return absl::OkStatus();
  return ExpectDType(c.input(i + 2), c.input(i).dtype, "the zero point");
}

absl::Status ExpectDims(const TensorInfo& given, const Dims& dims,
                        const char* what) {
  RETURN_IF_ERROR(ExpectRank(given, static_cast<int>(dims.size()), what));
  for (int i = 0; i < given.rank(); ++i) {
    RETURN_IF_ERROR(MergeDims(given.dims[i], dims[i]).status());
  }
  return absl::OkStatus();
}

absl::Status QuantizeRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kFloat32, "the input"));
  RETURN_IF_ERROR(ExpectScalars(c, 1));
  c.output() = c.input(0).As(c.input(2).dtype);
  return absl::OkStatus();
}

absl::Status DequantizeRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectCodes(c, 0));
  RETURN_IF_ERROR(ExpectScalars(c, 1));
  c.output() = c.input(0).As(DType::kFloat32);
  return absl::OkStatus();
}

absl::Status DequantizeAlongRule(ShapeContext& c) {
  const auto& attrs = c.attrs<DequantizeAttrs>();
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectCodes(c, 0));
  RETURN_IF_ERROR(ExpectDType(c.input(1), DType::kFloat32, "the scales"));
  c.output() = x.As(DType::kFloat32);
  if (!x.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attrs.axis, x.rank()));
  Dims dims = {x.dims[axis]};
  if (attrs.block > 0) {
    dims = x.dims;
    dims[axis] = FloorQuotient(dims[axis] - 1, attrs.block) + 1;
  }
  RETURN_IF_ERROR(ExpectDims(c.input(1), dims, "the scales"));
  if (c.input(2).rank() <= 0) return absl::OkStatus();
  return ExpectDims(c.input(2), dims, "the zero points");
}

absl::Status QuantizedAddRule(ShapeContext& c) {
  for (const int scale : {1, 4, 6}) RETURN_IF_ERROR(ExpectScalars(c, scale));
  for (const int term : {0, 3}) RETURN_IF_ERROR(ExpectCodes(c, term));
  c.output() = c.input(0).As(c.input(7).dtype);
  if (!c.input(0).ranked) return absl::OkStatus();
  return ExpectDims(c.input(3), c.input(0).dims, "the second term");
}

absl::Status DynamicQuantizeRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kFloat32, "the input"));
  c.output(0) = c.input(0).As(DType::kUint8);
  c.output(1) = TensorInfo::Of(DType::kFloat32, {});
  c.output(2) = TensorInfo::Of(DType::kUint8, {});
  return absl::OkStatus();
}

}  // namespace

absl::Status ExpectBytes(const TensorInfo& info, const char* what) {
  if (info.dtype == DType::kUnknown || info.dtype == DType::kInt8 ||
      info.dtype == DType::kUint8) {
    return absl::OkStatus();
  }
  return Invalid(what, " must be int8 or uint8, not ", NameOf(info.dtype));
}

const OpWith<DequantizeAttrs> kDequantize =
    With<DequantizeAttrs>({.name = "Dequantize",
                           .min_inputs = 3,
                           .rule = DequantizeRule,
                           .traits = Op::kTotal | Op::kElementwise});
const OpWith<DequantizeAttrs> kDequantizeAlong =
    With<DequantizeAttrs>({.name = "DequantizeAlong",
                           .min_inputs = 3,
                           .rule = DequantizeAlongRule,
                           .traits = Op::kTotal | Op::kChecksDims});
const OpWith<QuantizedAddAttrs> kQuantizedAdd =
    With<QuantizedAddAttrs>({.name = "QuantizedAdd",
                             .min_inputs = 8,
                             .rule = QuantizedAddRule,
                             .traits = Op::kTotal | Op::kChecksDims});
const Op kQuantize{.name = "Quantize",
                   .min_inputs = 3,
                   .rule = QuantizeRule,
                   .traits = Op::kTotal | Op::kElementwise};
const Op kDynamicQuantize{.name = "DynamicQuantize",
                          .num_outputs = 3,
                          .rule = DynamicQuantizeRule,
                          .traits = Op::kTotal};

}  // namespace sluice::ops
