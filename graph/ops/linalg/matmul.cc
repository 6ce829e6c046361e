#include "graph/ops/linalg/matmul.h"

#include <algorithm>
#include <utility>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dtype_sets.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::StatusOr<TensorInfo> Operand(const TensorInfo& input, const Shape& perm,
                                   bool transpose) {
  ASSIGN_OR_RETURN(TensorInfo info, PermutedType(input, perm));
  if (transpose && info.rank() >= 2) {
    std::swap(info.dims[info.rank() - 1], info.dims[info.rank() - 2]);
  }
  return info;
}

TensorInfo BatchOf(TensorInfo matrices) {
  matrices.dims.resize(std::max(matrices.rank() - 2, 0));
  return matrices;
}

absl::Status MatMulRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  const auto& attrs = c.attrs<MatMulAttrs>();
  ASSIGN_OR_RETURN(const TensorInfo a,
                   Operand(c.input(0), attrs.perm_a, attrs.transpose_a));
  ASSIGN_OR_RETURN(const TensorInfo b,
                   Operand(c.input(1), attrs.perm_b, attrs.transpose_b));
  ASSIGN_OR_RETURN(c.output(), ProductType(a, b, dtype));
  return CheckEpilogue(attrs.placed_epilogue(), c);
}

absl::Status DeterminantRule(ShapeContext& c) {
  TensorInfo y = c.input(0).Type();
  RETURN_IF_ERROR(ExpectOneOf(y.dtype, kFloats));
  if (y.ranked) {
    if (y.rank() < 2 || !MergeDims(y.dim(-1), y.dim(-2)).ok()) {
      return Invalid(y.ToString(), " does not hold square matrices");
    }
    y.dims.resize(y.rank() - 2);
  }
  c.output() = std::move(y);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TensorInfo> PermutedType(const TensorInfo& info,
                                        absl::Span<const int64_t> perm) {
  if (perm.empty() || !info.ranked) return info.Type();
  TensorInfo result = TensorInfo::Ranked(info.dtype, info.rank());
  for (int axis = 0; axis < info.rank(); ++axis) {
    const auto found = std::ranges::find(perm, axis);
    if (found == perm.end() || perm.size() != info.rank()) {
      return Invalid("cannot transpose ", info.ToString(), " by ",
                     ShapeString(perm));
    }
    result.dims[found - perm.begin()] = info.dims[axis];
  }
  return result;
}

absl::StatusOr<TensorInfo> ProductType(const TensorInfo& a, const TensorInfo& b,
                                       DType dtype) {
  if (!a.ranked || !b.ranked) return TensorInfo::Unranked(dtype);
  const absl::StatusOr<TensorInfo> batch = Broadcast(BatchOf(a), BatchOf(b));
  if (a.rank() == 0 || b.rank() == 0 || !batch.ok() ||
      Differ(a.extent(-1), b.extent(b.rank() == 1 ? 0 : -2))) {
    return Invalid("cannot multiply ", a.ToString(), " by ", b.ToString());
  }
  TensorInfo result = batch->As(dtype);
  if (a.rank() > 1) result.dims.push_back(a.extent(-2));
  if (b.rank() > 1) result.dims.push_back(b.extent(-1));
  return result;
}

const OpWith<MatMulAttrs> kMatMul =
    With<MatMulAttrs>({.name = "MatMul",
                       .min_inputs = 2,
                       .max_inputs = 5,
                       .rule = MatMulRule,
                       .traits = Op::kTotal | Op::kWidensFloat16 | Op::kPacks});
const Op kDeterminant{.name = "Determinant",
                      .rule = DeterminantRule,
                      .traits = Op::kTotal | Op::kWidensFloat16};

}  // namespace sluice::ops
