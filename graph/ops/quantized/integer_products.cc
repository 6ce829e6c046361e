#include "graph/ops/quantized/integer_products.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

// Checks that inputs 0 and 1 hold bytes, and that 2 and 3 have their dtypes.
absl::Status ExpectQuantised(const ShapeContext& c) {
  for (int i = 0; i < 2; ++i) {
    const DType dtype = c.input(i).dtype;
    if (dtype == DType::kUnknown) continue;
    if (dtype != DType::kInt8 && dtype != DType::kUint8) {
      return Invalid("an operand must be int8 or uint8, not ", NameOf(dtype));
    }
    if (i + 2 < c.num_inputs()) {
      RETURN_IF_ERROR(ExpectDType(c.input(i + 2), dtype, "its zero point"));
    }
  }
  return absl::OkStatus();
}

// Checks that `zero` is one value, or one for each index of `operand` that
// differs in more than the axis `summed`, which is -1 or -2.
absl::Status ExpectZeroPoints(const TensorInfo& zero, const TensorInfo& operand,
                              int summed) {
  if (zero.size() < 0 || zero.size() == 1 || operand.size() < 0) {
    return absl::OkStatus();
  }
  if (operand.rank() >= 2) {
    Dims each = operand.dims;
    each[operand.rank() + summed] = 1;
    if (zero.dims == each || zero.dims == Dims{operand.extent(-3 - summed)}) {
      return absl::OkStatus();
    }
  }
  return Invalid(operand.ToString(), " cannot have the zero points ",
                 zero.ToString());
}

absl::Status IntegerMatMulRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectQuantised(c));
  for (int i = 2; i < std::min(c.num_inputs(), 4); ++i) {
    RETURN_IF_ERROR(ExpectZeroPoints(c.input(i), c.input(i - 2), 1 - i));
  }
  const auto epilogue = c.attrs<IntegerMatMulAttrs>().placed_epilogue();
  const bool fused = c.num_inputs() > 4 || !epilogue.empty();
  if (fused && !epilogue.scale) return Invalid("an epilogue needs a scale");
  ASSIGN_OR_RETURN(c.output(),
                   ProductType(c.input(0), c.input(1),
                               fused ? DType::kFloat32 : DType::kInt32));
  return fused ? CheckEpilogue(epilogue, c) : absl::OkStatus();
}

absl::Status IntegerConvRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectQuantised(c));
  RETURN_IF_ERROR(DescribeConv(c, DType::kInt32));
  for (int i = 2; i < c.num_inputs(); ++i) {
    const int64_t count = c.input(i).size();
    if (count != 1 && !MergeDims(count, i == 2 ? 1 : c.output().dim(-1)).ok()) {
      return Invalid("there cannot be ", count, " zero points");
    }
  }
  return absl::OkStatus();
}

}  // namespace

const OpWith<IntegerMatMulAttrs> kIntegerMatMul = With<IntegerMatMulAttrs>(
    {.name = "IntegerMatMul",
     .min_inputs = 2,
     .max_inputs = 7,
     .rule = IntegerMatMulRule,
     .traits = Op::kTotal | Op::kWidensFloat16 | Op::kPacks});
const OpWith<ConvAttrs> kIntegerConv =
    With<ConvAttrs>({.name = "IntegerConv",
                     .min_inputs = 2,
                     .max_inputs = 4,
                     .rule = IntegerConvRule,
                     .traits = Op::kTotal | Op::kWidensFloat16 | Op::kPacks});

}  // namespace sluice::ops
