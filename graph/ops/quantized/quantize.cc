#include "graph/ops/quantized/quantize.h"

#include "graph/base/status.h"

namespace sluice::ops {
namespace {

absl::Status QuantizeRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kFloat32, "the input"));
  RETURN_IF_ERROR(ExpectDType(c.input(1), DType::kFloat32, "the scale"));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 0, "the scale"));
  const TensorInfo& zero = c.input(2);
  RETURN_IF_ERROR(ExpectRank(zero, 0, "the zero point"));
  if (zero.dtype != DType::kInt8) {
    RETURN_IF_ERROR(ExpectDType(zero, DType::kUint8, "the zero point"));
  }
  c.output() = c.input(0).As(zero.dtype);
  return absl::OkStatus();
}

absl::Status DynamicQuantizeRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kFloat32, "the input"));
  c.output(0) = c.input(0).As(DType::kUint8);
  c.output(1) = TensorInfo::Of(DType::kFloat32, {});
  c.output(2) = TensorInfo::Of(DType::kUint8, {});
  return absl::OkStatus();
}

}  // namespace

const Op kQuantize{.name = "Quantize",
                   .min_inputs = 3,
                   .rule = QuantizeRule,
                   .traits = Op::kTotal | Op::kElementwise};
const Op kDynamicQuantize{.name = "DynamicQuantize",
                          .num_outputs = 3,
                          .rule = DynamicQuantizeRule,
                          .traits = Op::kTotal};

}  // namespace sluice::ops
