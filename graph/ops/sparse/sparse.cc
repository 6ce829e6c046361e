#include "graph/ops/sparse/sparse.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/ops/state/list.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

absl::StatusOr<int64_t> RowsOfSplits(const TensorInfo& splits) {
  if (splits.dtype != DType::kInt32) {
    RETURN_IF_ERROR(ExpectDType(splits, DType::kInt64, "the splits"));
  }
  RETURN_IF_ERROR(ExpectRank(splits, 1, "the splits"));
  if (splits.dim(0) == 0) return Invalid("the splits cannot be empty");
  return splits.dim(0) < 0 ? kUnknownDim : splits.dim(0) - 1;
}

absl::StatusOr<int64_t> CountInput(const ShapeContext& context, int input,
                                   const char* what) {
  const TensorInfo& info = context.input(input);
  RETURN_IF_ERROR(ExpectInteger(info, what));
  if (info.size() >= 0 && info.size() != 1) {
    return Invalid(what, " must be one integer, but is ", info.ToString());
  }
  if (!info.value) return kUnknownDim;
  const int64_t count = IntAt(*info.value, 0);
  if (count < 0) return Invalid(what, " cannot be ", count);
  return count;
}

namespace ops {
namespace {

TensorInfo Int64s(std::initializer_list<Dim> dims) {
  return TensorInfo::Of(DType::kInt64, dims);
}

absl::Status ExpectInt64s(const TensorInfo& info, int rank, const char* what) {
  RETURN_IF_ERROR(ExpectDType(info, DType::kInt64, what));
  return ExpectRank(info, rank, what);
}

absl::Status ExpectIntegerVector(const TensorInfo& info, const char* what) {
  RETURN_IF_ERROR(ExpectInteger(info, what));
  return ExpectRank(info, 1, what);
}

// The rank of the sparse tensor with these indices and this shape.
absl::StatusOr<int64_t> SparseRank(const TensorInfo& indices,
                                   const TensorInfo& shape) {
  RETURN_IF_ERROR(ExpectInt64s(indices, 2, "the indices"));
  RETURN_IF_ERROR(ExpectInt64s(shape, 1, "the shape"));
  ASSIGN_OR_RETURN(const Dim rank, MergeDims(indices.dim(1), shape.dim(0)));
  return rank.number();
}

absl::Status ToDenseRule(ShapeContext& c) {
  const TensorInfo& indices = c.input(0);
  const TensorInfo& shape = c.input(1);
  RETURN_IF_ERROR(ExpectInteger(indices, "the indices"));
  RETURN_IF_ERROR(ExpectIntegerVector(shape, "the shape"));
  RETURN_IF_ERROR(ExpectRank(c.input(3), 0, "the default"));
  if (indices.rank() > 2 || c.input(2).rank() > 1 || shape.dim(0) > kMaxRank) {
    return Invalid("the indices, values or shape have too many axes");
  }
  if (indices.ranked) {
    const int64_t rank = indices.rank() == 2 ? indices.dim(1) : 1;
    const int64_t count = indices.rank() == 0 ? 1 : indices.dim(0);
    RETURN_IF_ERROR(MergeDims(rank, shape.dim(0)).status());
    RETURN_IF_ERROR(MergeDims(count, c.input(2).dim(0)).status());
  }
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 2, 4));
  c.output() = TensorInfo::Ranked(dtype, shape.dim(0));
  return absl::OkStatus();
}

absl::Status FillEmptyRowsRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const int64_t rank, SparseRank(c.input(0), c.input(2)));
  if (rank == 0) return Invalid("a scalar has no rows");
  RETURN_IF_ERROR(ExpectRank(c.input(1), 1, "the values"));
  RETURN_IF_ERROR(ExpectRank(c.input(3), 0, "the default"));
  DType dtype = c.input(1).dtype;
  if (dtype == DType::kUnknown) dtype = c.input(3).dtype;
  RETURN_IF_ERROR(ExpectDType(c.input(3), dtype, "the default"));
  ASSIGN_OR_RETURN(const Dim count,
                   MergeDims(c.input(0).extent(0), c.input(1).extent(0)));
  c.output(0) = Int64s({kUnknownDim, rank});
  c.output(1) = TensorInfo::Ranked(dtype, 1);
  c.output(2) = TensorInfo::Ranked(DType::kBool, 1);
  c.output(3) = Int64s({count});
  return absl::OkStatus();
}

absl::Status ReshapeRule(ShapeContext& c) {
  RETURN_IF_ERROR(SparseRank(c.input(0), c.input(1)).status());
  RETURN_IF_ERROR(ExpectInt64s(c.input(2), 1, "the new shape"));
  c.output(0) = Int64s({c.input(0).dim(0), c.input(2).dim(0)});
  c.output(1) = Int64s({c.input(2).dim(0)});
  return absl::OkStatus();
}

absl::Status OrderRule(ShapeContext& c) {
  c.output() = Int64s({c.input(0).dim(0)});
  return ExpectInt64s(c.input(0), 2, "the indices");
}

absl::Status SliceRule(ShapeContext& c) {
  int64_t rank = kUnknownDim;
  for (int i = 1; i < 4; ++i) {
    ASSIGN_OR_RETURN(rank, SparseRank(c.input(0), c.input(i)));
  }
  c.output(0) = Int64s({kUnknownDim, rank});
  c.output(1) = Int64s({rank});
  c.output(2) = Int64s({kUnknownDim});
  return absl::OkStatus();
}

absl::Status EmbeddingBagRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectIntegerVector(c.input(1), "the rows"));
  RETURN_IF_ERROR(ExpectIntegerVector(c.input(2), "the ids"));
  RETURN_IF_ERROR(MergeDims(c.input(1).dim(0), c.input(2).dim(0)).status());
  if (c.input(0).rank() == 0) return Invalid("the table cannot be a scalar");
  int64_t count = kUnknownDim;
  if (c.num_inputs() > 3) {
    ASSIGN_OR_RETURN(count, CountInput(c, 3, "the count"));
  }
  c.output() = c.input(0).As(c.input(0).dtype);
  if (c.output().ranked) c.output().dims[0] = count;
  return absl::OkStatus();
}

// Checks the splits from input `first` on; gives the rows of the outermost.
absl::StatusOr<int64_t> OuterRows(const ShapeContext& c, int first) {
  if (c.num_inputs() - first >= kMaxRank) {
    return Invalid("there are too many ragged axes");
  }
  for (int i = first + 1; i < c.num_inputs(); ++i) {
    RETURN_IF_ERROR(RowsOfSplits(c.input(i)).status());
  }
  return RowsOfSplits(c.input(first));
}

absl::Status RaggedIndicesRule(ShapeContext& c) {
  c.output(0) = Int64s({kUnknownDim, c.num_inputs() + 1});
  c.output(1) = Int64s({c.num_inputs() + 1});
  return OuterRows(c, 0).status();
}

absl::Status RaggedToDenseRule(ShapeContext& c) {
  const TensorInfo& values = c.input(0);
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  ASSIGN_OR_RETURN(const int64_t rows, OuterRows(c, 3));
  RETURN_IF_ERROR(ExpectInteger(c.input(2), "the shape"));
  if (values.rank() == 0) return Invalid("the values cannot be a scalar");
  TensorInfo& dense = c.output();
  dense = TensorInfo::Unranked(dtype);
  if (!values.ranked) return absl::OkStatus();

  const int outer_rank = c.num_inputs() - 2;
  dense = TensorInfo::Ranked(dtype, outer_rank);
  dense.dims.insert(dense.dims.end(), values.dims.begin() + 1,
                    values.dims.end());
  if (!c.value(2)) return absl::OkStatus();
  dense.dims[0] = rows;
  ASSIGN_OR_RETURN(const TensorInfo wanted, ParsePattern(dtype, c.input(2)));
  RETURN_IF_ERROR(ExpectRank(wanted, dense.rank(), "the result"));
  for (int i = 0; i < wanted.rank(); ++i) {
    if (i >= outer_rank) {
      RETURN_IF_ERROR(MergeDims(dense.dims[i], wanted.dims[i]).status());
    }
    if (wanted.dims[i].is_known()) dense.dims[i] = wanted.dims[i];
  }
  return absl::OkStatus();
}

absl::Status RaggedRangeRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 3));
  Dim rows;
  for (int i = 0; i < 3; ++i) {
    if (c.input(i).rank() > 1) return Invalid("a bound cannot be a matrix");
    ASSIGN_OR_RETURN(rows, MergeDims(rows, c.input(i).extent(0)));
  }
  c.output(0) = TensorInfo::Of(c.attrs<RaggedRangeAttrs>().dtype, {rows + 1});
  c.output(1) = TensorInfo::Ranked(dtype, 1);
  return RowsOfSplits(c.output(0)).status();
}

absl::Status RaggedSelectRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectIntegerVector(c.input(1), "the rows"));
  const Dim rows = c.input(1).extent(0);
  c.output(0) = TensorInfo::Of(c.input(0).dtype, {rows + 1});
  c.output(1) = Int64s({kUnknownDim});
  return RowsOfSplits(c.input(0)).status();
}

absl::Status CrossRule(ShapeContext& c) {
  const auto& attrs = c.attrs<RaggedCrossAttrs>();
  if (c.num_inputs() % 2 != 0) return Invalid("values and splits must pair up");
  if (attrs.buckets < 0) return Invalid("too few buckets");
  Dim rows;
  for (int i = 0; i < c.num_inputs(); i += 2) {
    if (c.input(i).dtype != DType::kString) {
      RETURN_IF_ERROR(ExpectInteger(c.input(i), "a feature"));
    }
    ASSIGN_OR_RETURN(const int64_t these, RowsOfSplits(c.input(i + 1)));
    ASSIGN_OR_RETURN(rows, MergeDims(rows, these));
  }
  c.output(0) =
      TensorInfo::Ranked(attrs.hashed ? DType::kInt64 : DType::kString, 1);
  c.output(1) = Int64s({rows + 1});
  return absl::OkStatus();
}

constexpr Op Fixed(const char* name, int inputs, int outputs, ShapeRule rule) {
  return {
      .name = name, .min_inputs = inputs, .num_outputs = outputs, .rule = rule};
}

}  // namespace

const OpWith<SparseToDenseAttrs> kSparseToDense =
    With<SparseToDenseAttrs>(Fixed("SparseToDense", 4, 1, ToDenseRule));
const Op kSparseFillEmptyRows =
    Fixed("SparseFillEmptyRows", 4, 4, FillEmptyRowsRule);
const Op kSparseReshape = Fixed("SparseReshape", 3, 2, ReshapeRule);
const Op kSparseOrder = Fixed("SparseOrder", 1, 1, OrderRule);
const Op kSparseSlice = Fixed("SparseSlice", 4, 3, SliceRule);
const OpWith<RaggedRangeAttrs> kRaggedRange =
    With<RaggedRangeAttrs>(Fixed("RaggedRange", 3, 2, RaggedRangeRule));
const Op kRaggedSelect = Fixed("RaggedSelect", 2, 2, RaggedSelectRule);
const OpWith<EmbeddingBagAttrs> kEmbeddingBag =
    With<EmbeddingBagAttrs>({.name = "EmbeddingBag",
                             .min_inputs = 3,
                             .max_inputs = 4,
                             .rule = EmbeddingBagRule,
                             .traits = Op::kWidensFloat16,
                             .shape_inputs = InputMask(3)});
const Op kRaggedIndices{.name = "RaggedIndices",
                        .max_inputs = kVariadic,
                        .num_outputs = 2,
                        .rule = RaggedIndicesRule};
const Op kRaggedToDense{.name = "RaggedToDense",
                        .min_inputs = 4,
                        .max_inputs = kVariadic,
                        .rule = RaggedToDenseRule,
                        .shape_inputs = InputMask(2)};
const OpWith<RaggedCrossAttrs> kRaggedCross =
    With<RaggedCrossAttrs>({.name = "RaggedCross",
                            .min_inputs = 2,
                            .max_inputs = kVariadic,
                            .num_outputs = 2,
                            .rule = CrossRule});

}  // namespace ops
}  // namespace sluice
