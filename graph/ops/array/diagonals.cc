// The rules of the ops on the diagonals of matrices.

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"

namespace sluice::ops {
namespace {

absl::Status BandRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectMinRank(c.input(0), 2, "the matrix"));
  for (const int i : {1, 2}) {
    RETURN_IF_ERROR(ExpectInteger(c.input(i), "each bound"));
    RETURN_IF_ERROR(ExpectOneElement(c.input(i), "each bound"));
  }
  c.output() = c.input(0).Type();
  return absl::OkStatus();
}

// The diagonals `k` of `matrix`, packed as Diagonals gives them.
absl::StatusOr<TensorInfo> PackedType(const TensorInfo& matrix, const Tensor* k,
                                      bool must_exist = true) {
  RETURN_IF_ERROR(ExpectMinRank(matrix, 2, "the matrix"));
  if (!matrix.ranked || !k) return TensorInfo::Unranked(matrix.dtype);
  ASSIGN_OR_RETURN(const DiagonalRange range, DiagonalRange::Of(*k));
  const Dim rows = matrix.extent(-2);
  const Dim columns = matrix.extent(-1);
  for (const int64_t d : {range.low, range.high}) {
    if (must_exist && d != 0 &&
        (Exceeds(1 - d, rows) || Exceeds(d + 1, columns))) {
      return Invalid(matrix.ToString(), " has no diagonal ", d);
    }
  }
  const Dim longest = MinOf(rows + std::min<int64_t>(range.high, 0),
                            columns - std::max<int64_t>(range.low, 0));
  Dims dims(matrix.dims.begin(), matrix.dims.end() - 2);
  if (range.count() > 1) dims.push_back(range.count());
  dims.push_back(longest);
  return TensorInfo::Of(matrix.dtype, dims);
}

absl::Status ExpectPacked(const TensorInfo& diagonals, const TensorInfo& matrix,
                          const Tensor* k, bool must_exist = true) {
  ASSIGN_OR_RETURN(const TensorInfo wanted, PackedType(matrix, k, must_exist));
  if (!wanted.ranked || !diagonals.ranked) return absl::OkStatus();
  return MergeShapes(diagonals.dims, wanted.dims,
                     "the diagonals and their places")
      .status();
}

absl::Status ExpectPadding(const TensorInfo& padding, DType dtype) {
  RETURN_IF_ERROR(ExpectOneElement(padding, "the padding"));
  if (dtype == DType::kUnknown) return absl::OkStatus();
  return ExpectDType(padding, dtype, "the padding");
}

absl::Status DiagonalsRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectPadding(c.input(2), c.input(0).dtype));
  ASSIGN_OR_RETURN(c.output(), PackedType(c.input(0), c.value(1)));
  return absl::OkStatus();
}

absl::Status SetDiagonalsRule(ShapeContext& c) {
  RETURN_IF_ERROR(CommonDType(c, 0, 2).status());
  c.output() = c.input(0).Type();
  return ExpectPacked(c.input(1), c.input(0), c.value(2));
}

absl::Status FromDiagonalsRule(ShapeContext& c) {
  const TensorInfo& diagonals = c.input(0);
  RETURN_IF_ERROR(ExpectPadding(c.input(4), diagonals.dtype));
  for (const int i : {2, 3}) {
    RETURN_IF_ERROR(ExpectInteger(c.input(i), "each size"));
    RETURN_IF_ERROR(ExpectOneElement(c.input(i), "each size"));
  }
  c.output() = TensorInfo::Unranked(diagonals.dtype);
  if (!diagonals.ranked || !c.value(1)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const DiagonalRange range, DiagonalRange::Of(*c.value(1)));
  const int packed_rank = range.count() > 1 ? 2 : 1;
  RETURN_IF_ERROR(ExpectMinRank(diagonals, packed_rank, "the diagonals"));
  int64_t rows = kUnknownDim;
  int64_t columns = kUnknownDim;
  if (const int64_t length = diagonals.dim(-1);
      length != kUnknownDim && c.value(2) && c.value(3)) {
    const int64_t min_rows = length - std::min<int64_t>(range.high, 0);
    const int64_t min_columns = length + std::max<int64_t>(range.low, 0);
    rows = IntAt(*c.value(2), 0);
    columns = IntAt(*c.value(3), 0);
    if (rows == -1 && columns == -1) {
      rows = columns = std::max(min_rows, min_columns);
    }
    if (rows == -1) rows = min_rows;
    if (columns == -1) columns = min_columns;
    if (rows < min_rows || columns < min_columns) {
      return Invalid("the diagonals do not fit a ", rows, " by ", columns,
                     " matrix");
    }
  }
  c.output() = TensorInfo::Of(
      diagonals.dtype,
      JoinDims({DimsBefore(diagonals.dims, diagonals.rank() - packed_rank),
                {rows, columns}}));
  return ExpectPacked(diagonals, c.output(), c.value(1), /*must_exist=*/false);
}

}  // namespace

absl::StatusOr<DiagonalRange> DiagonalRange::Of(const Tensor& k) {
  if (!IsInteger(k.dtype()) || k.size() < 1 || k.size() > 2) {
    return Invalid("the diagonals must be one or two integers, not ",
                   k.TypeString());
  }
  const DiagonalRange range{IntAt(k, 0), IntAt(k, k.size() - 1)};
  if (range.low > range.high || range.low < -kMaxTensorBytes ||
      range.high > kMaxTensorBytes) {
    return Invalid("there are no diagonals from ", range.low, " to ",
                   range.high);
  }
  return range;
}

const Op kBand{.name = "Band",
               .min_inputs = 3,
               .rule = BandRule,
               .traits = Op::kTotal | Op::kMovesElements};
const OpWith<DiagonalsAttrs> kDiagonals =
    With<DiagonalsAttrs>({.name = "Diagonals",
                          .min_inputs = 3,
                          .rule = DiagonalsRule,
                          .traits = Op::kTotal | Op::kMovesElements,
                          .shape_inputs = InputMask(1)});
const OpWith<DiagonalsAttrs> kSetDiagonals =
    With<DiagonalsAttrs>({.name = "SetDiagonals",
                          .min_inputs = 3,
                          .rule = SetDiagonalsRule,
                          .traits = Op::kTotal | Op::kMovesElements,
                          .shape_inputs = InputMask(2)});
const OpWith<DiagonalsAttrs> kFromDiagonals =
    With<DiagonalsAttrs>({.name = "FromDiagonals",
                          .min_inputs = 5,
                          .rule = FromDiagonalsRule,
                          .traits = Op::kTotal | Op::kMovesElements,
                          .shape_inputs = InputMask(1, 2, 3)});

}  // namespace sluice::ops
