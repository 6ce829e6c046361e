// The rules of the ops that read or write at given indices, or search for them.

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"

namespace sluice::ops {
namespace {

// The dimensions that x and its indices share.
absl::StatusOr<Dims> SharedBatch(const TensorInfo& x, const TensorInfo& indices,
                                 int64_t count) {
  if (count < 0 || count > std::min(x.rank(), indices.rank())) {
    return Invalid("cannot have ", count, " batch dimensions in ", x.ToString(),
                   " and ", indices.ToString());
  }
  return MergeShapes(DimsBefore(x.dims, count), DimsBefore(indices.dims, count),
                     "the batch dimensions");
}

absl::Status GatherRule(ShapeContext& c) {
  const auto& attrs = c.attrs<GatherAttrs>();
  const TensorInfo& x = c.input(0);
  const TensorInfo& indices = c.input(1);
  RETURN_IF_ERROR(ExpectInteger(indices, "the indices"));
  c.output() = TensorInfo::Unranked(x.dtype);
  if (!x.ranked || !indices.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attrs.axis, x.rank()));
  const int64_t batch_dims = GatherBatchDims(attrs, indices.rank());
  ASSIGN_OR_RETURN(const Dims batch, SharedBatch(x, indices, batch_dims));
  if (batch_dims > axis) {
    return Invalid("axis ", axis, " is one of the batch dimensions");
  }
  c.output() = TensorInfo::Of(
      x.dtype, JoinDims({batch, DimsFrom(DimsBefore(x.dims, axis), batch_dims),
                         DimsFrom(indices.dims, batch_dims),
                         DimsFrom(x.dims, axis + 1)}));
  return absl::OkStatus();
}

absl::Status DescribeGatherNd(ShapeContext& c, int64_t batch_dims) {
  const TensorInfo& x = c.input(0);
  const TensorInfo& indices = c.input(1);
  RETURN_IF_ERROR(ExpectInteger(indices, "the indices"));
  RETURN_IF_ERROR(ExpectMinRank(indices, 1, "the indices"));
  c.output() = TensorInfo::Unranked(x.dtype);
  const int64_t depth = indices.dim(-1);
  if (!x.ranked || depth == kUnknownDim) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Dims batch, SharedBatch(x, indices, batch_dims));
  if (batch_dims == indices.rank() || batch_dims + depth > x.rank()) {
    return Invalid("indices ", indices.ToString(), " do not fit ",
                   x.ToString());
  }
  const DimsView tuples = DimsBefore(indices.dims, indices.rank() - 1);
  c.output() =
      TensorInfo::Of(x.dtype, JoinDims({batch, DimsFrom(tuples, batch_dims),
                                        DimsFrom(x.dims, batch_dims + depth)}));
  return absl::OkStatus();
}

absl::Status GatherNdRule(ShapeContext& c) {
  return DescribeGatherNd(c, c.attrs<GatherNdAttrs>().batch_dims);
}

absl::Status DescribeGatherElements(ShapeContext& c, int64_t given_axis) {
  const TensorInfo& x = c.input(0);
  const TensorInfo& indices = c.input(1);
  RETURN_IF_ERROR(ExpectInteger(indices, "the indices"));
  c.output() = indices.As(x.dtype);
  if (!x.ranked) return absl::OkStatus();
  RETURN_IF_ERROR(ExpectRank(indices, x.rank(), "the indices"));
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given_axis, x.rank()));
  for (int i = 0; i < x.rank(); ++i) {
    if (i != axis && Exceeds(indices.extent(i), x.dims[i])) {
      return Invalid("indices ", indices.ToString(), " reach outside ",
                     x.ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status GatherElementsRule(ShapeContext& c) {
  return DescribeGatherElements(c, c.attrs<GatherElementsAttrs>().axis);
}

// The updates are what the matching gather, now in output 0, would give.
absl::Status DescribeScatter(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const TensorInfo& updates = c.input(2);
  if (x.dtype != DType::kUnknown) {
    RETURN_IF_ERROR(ExpectDType(updates, x.dtype, "the updates"));
  }
  if (updates.ranked && c.output().ranked) {
    RETURN_IF_ERROR(MergeShapes(updates.dims, c.output().dims,
                                "the updates and the places they go to")
                        .status());
  }
  c.output() = x.Type();
  return absl::OkStatus();
}

absl::Status ScatterNdRule(ShapeContext& c) {
  RETURN_IF_ERROR(DescribeGatherNd(c, /*batch_dims=*/0));
  return DescribeScatter(c);
}

absl::Status ScatterElementsRule(ShapeContext& c) {
  RETURN_IF_ERROR(
      DescribeGatherElements(c, c.attrs<ScatterElementsAttrs>().axis));
  return DescribeScatter(c);
}

// What is left of `data` after the dimensions of `indices`, behind one that is
// unknown.
absl::StatusOr<TensorInfo> RowsOf(const TensorInfo& data,
                                  const TensorInfo& indices) {
  RETURN_IF_ERROR(ExpectInteger(indices, "the indices"));
  if (!data.ranked || !indices.ranked) return TensorInfo::Unranked(data.dtype);
  RETURN_IF_ERROR(SharedBatch(data, indices, indices.rank()).status());
  return TensorInfo::Of(
      data.dtype, JoinDims({{Dim()}, DimsFrom(data.dims, indices.rank())}));
}

absl::Status PartitionRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const TensorInfo rows, RowsOf(c.input(0), c.input(1)));
  for (int i = 0; i < c.num_outputs(); ++i) c.output(i) = rows;
  return absl::OkStatus();
}

absl::Status StitchRule(ShapeContext& c) {
  const int n = c.num_inputs() / 2;
  if (c.num_inputs() % 2 != 0) return Invalid("indices and data must pair up");
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, n, 2 * n));
  TensorInfo& y = c.output() = TensorInfo::Unranked(dtype);
  Dim length = 0;
  for (int i = 0; i < n; ++i) {
    ASSIGN_OR_RETURN(const TensorInfo rows, RowsOf(c.input(n + i), c.input(i)));
    if (!y.ranked) {
      y = rows.As(dtype);
    } else if (rows.ranked) {
      ASSIGN_OR_RETURN(y.dims, MergeShapes(y.dims, rows.dims, "the rows"));
    }
    if (!c.value(i)) length = Dim();
    for (int64_t k = 0; length.is_known() && k < c.value(i)->size(); ++k) {
      length = MaxOf(length, Dim::Integer(IntAt(*c.value(i), k)) + 1);
    }
  }
  if (y.ranked) y.dims[0] = length;
  return absl::OkStatus();
}

absl::Status NonZeroRule(ShapeContext& c) {
  c.output() = TensorInfo::Of(DType::kInt64, {kUnknownDim, c.input(0).rank()});
  return absl::OkStatus();
}

absl::Status UniqueRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const auto& attrs = c.attrs<UniqueAttrs>();
  const DType dtype = attrs.dtype;
  RETURN_IF_ERROR(ExpectIndexDType(dtype));
  c.output(1) = c.output(2) = c.output(3) = TensorInfo::Ranked(dtype, 1);
  if (!attrs.axis) {
    c.output(0) = TensorInfo::Ranked(x.dtype, 1);
    c.output(1).dims[0] = x.count();
    return absl::OkStatus();
  }
  c.output(0) = x.Type();
  if (!x.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(*attrs.axis, x.rank()));
  c.output(0).dims[axis] = kUnknownDim;
  c.output(1).dims[0] = x.dims[axis];
  return absl::OkStatus();
}

absl::Status SetDifferenceRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  const DType index = c.attrs<SetDifferenceAttrs>().dtype;
  RETURN_IF_ERROR(ExpectIndexDType(index));
  RETURN_IF_ERROR(ExpectRank(c.input(0), 1, "the elements"));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 1, "the elements to remove"));
  c.output(0) = TensorInfo::Ranked(dtype, 1);
  c.output(1) = TensorInfo::Ranked(index, 1);
  return absl::OkStatus();
}

}  // namespace

const OpWith<GatherAttrs> kGather =
    With<GatherAttrs>({.name = "Gather",
                       .min_inputs = 2,
                       .rule = GatherRule,
                       .traits = Op::kMayView | Op::kMovesElements});
const OpWith<GatherNdAttrs> kGatherNd =
    With<GatherNdAttrs>({.name = "GatherNd",
                         .min_inputs = 2,
                         .rule = GatherNdRule,
                         .traits = Op::kMovesElements});
const OpWith<GatherElementsAttrs> kGatherElements =
    With<GatherElementsAttrs>({.name = "GatherElements",
                               .min_inputs = 2,
                               .rule = GatherElementsRule,
                               .traits = Op::kMovesElements});
const OpWith<ScatterNdAttrs> kScatterNd =
    With<ScatterNdAttrs>({.name = "ScatterNd",
                          .min_inputs = 3,
                          .rule = ScatterNdRule,
                          .traits = Op::kWidensFloat16});
const OpWith<ScatterElementsAttrs> kScatterElements =
    With<ScatterElementsAttrs>({.name = "ScatterElements",
                                .min_inputs = 3,
                                .rule = ScatterElementsRule,
                                .traits = Op::kWidensFloat16});
const OpWith<PartitionAttrs> kPartition =
    With<PartitionAttrs>({.name = "Partition",
                          .min_inputs = 2,
                          .num_outputs = kVariadic,
                          .rule = PartitionRule,
                          .traits = Op::kMovesElements});
const Op kStitch{.name = "Stitch",
                 .min_inputs = 2,
                 .max_inputs = kVariadic,
                 .rule = StitchRule,
                 .traits = Op::kMovesElements};
const Op kNonZero{.name = "NonZero",
                  .rule = NonZeroRule,
                  .traits = Op::kTotal | Op::kWidensFloat16};
const OpWith<UniqueAttrs> kUnique =
    With<UniqueAttrs>({.name = "Unique",
                       .num_outputs = 4,
                       .rule = UniqueRule,
                       .traits = Op::kTotal | Op::kWidensFloat16});
const OpWith<SetDifferenceAttrs> kSetDifference =
    With<SetDifferenceAttrs>({.name = "SetDifference",
                              .min_inputs = 2,
                              .num_outputs = 2,
                              .rule = SetDifferenceRule,
                              .traits = Op::kTotal | Op::kWidensFloat16});

}  // namespace sluice::ops
