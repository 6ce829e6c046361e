#include "graph/ops/quantized/integer_products.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

// Checks that inputs 0 and 1 hold bytes, and that 2 and 3 have their dtypes.
absl::Status ExpectQuantised(const ShapeContext& c) {
  for (int i = 0; i < 2; ++i) {
    const DType dtype = c.input(i).dtype;
    if (dtype == DType::kUnknown) continue;
    RETURN_IF_ERROR(ExpectBytes(c.input(i), "an operand"));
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

absl::Status ExpectPerChannel(ShapeContext& c, int input, const char* what) {
  if (input >= c.num_inputs()) return absl::OkStatus();
  const int64_t count = c.input(input).size();
  if (count == 1 || MergeDims(count, c.output().dim(-1)).ok()) {
    return absl::OkStatus();
  }
  return Invalid("there cannot be ", count, " ", what);
}

// Checks the offsets and the epilogue, which may change the result's dtype.
absl::Status Finish(const EpilogueAttrs& epilogue, ShapeContext& c) {
  constexpr int kOffsets = kIntegerOperands - 1;
  RETURN_IF_ERROR(ExpectPerChannel(c, kOffsets, "offsets"));
  if (c.num_inputs() > kOffsets) {
    RETURN_IF_ERROR(
        ExpectDType(c.input(kOffsets), DType::kInt32, "the offsets"));
  }
  if (c.num_inputs() <= kIntegerOperands && epilogue.empty()) {
    return absl::OkStatus();
  }
  if (!epilogue.scale) return Invalid("an epilogue needs a scale");
  c.output().dtype = DType::kFloat32;
  RETURN_IF_ERROR(CheckEpilogue({epilogue, kIntegerOperands}, c));
  if (epilogue.quantized) c.output().dtype = epilogue.quantized->dtype;
  return absl::OkStatus();
}

absl::Status IntegerMatMulRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectQuantised(c));
  for (int i = 2; i < std::min(c.num_inputs(), 4); ++i) {
    RETURN_IF_ERROR(ExpectZeroPoints(c.input(i), c.input(i - 2), 1 - i));
  }
  ASSIGN_OR_RETURN(c.output(),
                   ProductType(c.input(0), c.input(1), DType::kInt32));
  return Finish(c.attrs<IntegerMatMulAttrs>().epilogue, c);
}

absl::Status IntegerConvRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectQuantised(c));
  RETURN_IF_ERROR(DescribeConv(c, DType::kInt32));
  if (c.num_inputs() > 2 && !MergeDims(c.input(2).size(), 1).ok()) {
    return Invalid("the image must have one zero point");
  }
  RETURN_IF_ERROR(ExpectPerChannel(c, 3, "zero points"));
  return Finish(c.attrs<ConvAttrs>().epilogue, c);
}

}  // namespace

const OpWith<IntegerMatMulAttrs> kIntegerMatMul = With<IntegerMatMulAttrs>(
    {.name = "IntegerMatMul",
     .min_inputs = 2,
     .max_inputs = 8,
     .rule = IntegerMatMulRule,
     .traits = Op::kTotal | Op::kWidensFloat16 | Op::kPacks});
const OpWith<ConvAttrs> kIntegerConv =
    With<ConvAttrs>({.name = "IntegerConv",
                     .min_inputs = 2,
                     .max_inputs = 8,
                     .rule = IntegerConvRule,
                     .traits = Op::kTotal | Op::kWidensFloat16 | Op::kPacks});

}  // namespace sluice::ops
