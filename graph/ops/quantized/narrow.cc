#include "graph/ops/quantized/narrow.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

// Checks that each of the columns has from `least` to `most` values.
absl::Status ExpectColumns(const NarrowMatrix& matrix, const TensorInfo& given,
                           const Dim& columns, int64_t least, int64_t most,
                           const char* what) {
  RETURN_IF_ERROR(ExpectRank(given, 2, what));
  RETURN_IF_ERROR(
      MergeDims(given.extent(matrix.by_column ? 0 : 1), columns).status());
  const int64_t per_element =
      matrix.packed && given.dtype == DType::kUint8 ? 8 / matrix.bits : 1;
  const int64_t length = given.dim(matrix.by_column ? 1 : 0);
  if (length == kUnknownDim ||
      (length * per_element >= least && (length - 1) * per_element < most)) {
    return absl::OkStatus();
  }
  return Invalid(what, " ", given.ToString(), " do not have ", least,
                 " values for each column");
}

// The matrix, as the floats that it stands for.
absl::StatusOr<TensorInfo> MatrixType(const ShapeContext& c,
                                      const NarrowMatrix& matrix) {
  if (c.num_inputs() < matrix.end_of_inputs() || matrix.depth < 1) {
    return Invalid("there is no matrix");
  }
  const TensorInfo& b = c.input(1);
  RETURN_IF_ERROR(ExpectRank(b, 2, "the weights"));
  const Dim columns = b.extent(matrix.by_column ? 0 : 1);
  const int64_t depth = matrix.depth;
  if (!matrix.has_codes()) {
    if (!IsHalf(b.dtype)) {
      RETURN_IF_ERROR(ExpectDType(b, DType::kFloat32, "the weights"));
    }
    RETURN_IF_ERROR(
        ExpectColumns(matrix, b, columns, depth, depth, "the weights"));
    return TensorInfo::Of(b.dtype, Dims{depth, columns});
  }
  const int64_t blocks = (depth - 1) / matrix.block + 1;
  if (blocks > 1 && matrix.block % kBlockMultiple != 0) {
    return Invalid("a block cannot have ", matrix.block, " weights");
  }
  RETURN_IF_ERROR(ExpectBytes(b, "the weights"));
  if (matrix.packed)
    RETURN_IF_ERROR(ExpectDType(b, DType::kUint8, "the weights"));
  RETURN_IF_ERROR(ExpectColumns(matrix, b, columns, depth,
                                matrix.packed ? blocks * matrix.block : depth,
                                "the weights"));
  RETURN_IF_ERROR(ExpectDType(c.input(2), DType::kFloat32, "the scales"));
  RETURN_IF_ERROR(
      ExpectColumns(matrix, c.input(2), columns, blocks, blocks, "the scales"));
  const TensorInfo& zeros = c.input(3);
  if (b.dtype != DType::kUnknown &&
      (zeros.dtype != DType::kFloat32 || b.dtype == DType::kInt8)) {
    RETURN_IF_ERROR(ExpectDType(zeros, b.dtype, "the zero points"));
  }
  if (zeros.rank() > 0) {
    RETURN_IF_ERROR(ExpectColumns(matrix, zeros, columns, blocks, blocks,
                                  "the zero points"));
  }
  return TensorInfo::Of(DType::kFloat32, Dims{depth, columns});
}

absl::Status NarrowMatMulRule(ShapeContext& c) {
  const auto& attrs = c.attrs<NarrowMatMulAttrs>();
  RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kFloat32, "the input"));
  ASSIGN_OR_RETURN(const TensorInfo matrix, MatrixType(c, attrs.matrix));
  ASSIGN_OR_RETURN(c.output(),
                   ProductType(c.input(0), matrix, DType::kFloat32));
  return CheckEpilogue(attrs.placed_epilogue(), c);
}

absl::Status GatherColumnsRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectInteger(c.input(0), "the indices"));
  ASSIGN_OR_RETURN(const TensorInfo matrix,
                   MatrixType(c, c.attrs<GatherColumnsAttrs>().matrix));
  c.output() = c.input(0).As(matrix.dtype);
  if (c.output().ranked) c.output().dims.push_back(matrix.extent(0));
  return absl::OkStatus();
}

}  // namespace

const OpWith<NarrowMatMulAttrs> kNarrowMatMul =
    With<NarrowMatMulAttrs>({.name = "NarrowMatMul",
                             .min_inputs = 2,
                             .max_inputs = 7,
                             .rule = NarrowMatMulRule,
                             .traits = Op::kTotal | Op::kPacks});
const OpWith<GatherColumnsAttrs> kGatherColumns =
    With<GatherColumnsAttrs>({.name = "GatherColumns",
                              .min_inputs = 2,
                              .max_inputs = 4,
                              .rule = GatherColumnsRule,
                              .traits = Op::kPacks});

}  // namespace sluice::ops
