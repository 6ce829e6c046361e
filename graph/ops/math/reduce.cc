#include "graph/ops/math/reduce.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/ops/dims.h"
#include "graph/ops/dtype_sets.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::Status ExpectOneInteger(const TensorInfo& info, const char* what) {
  RETURN_IF_ERROR(ExpectInteger(info, what));
  if (info.size() < 0 || info.size() == 1) return absl::OkStatus();
  return Invalid(what, " must be one number, but is ", info.ToString());
}

absl::StatusOr<DType> PositionType(DType dtype) {
  if (!IsInteger(dtype)) return Invalid("positions cannot be ", NameOf(dtype));
  return dtype;
}

// `x` with the axes of `mask` reduced.
TensorInfo Reduced(const TensorInfo& x, uint32_t mask, bool keep_dims) {
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!InMask(mask, axis)) {
      dims.push_back(x.dims[axis]);
    } else if (keep_dims) {
      dims.push_back(1);
    }
  }
  return TensorInfo::Of(x.dtype, std::move(dims));
}

absl::Status DescribeReduction(ShapeContext& c, DTypeSet takes) {
  const auto& attrs = c.attrs<ReduceAttrs>();
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectOneOf(x.dtype, takes));
  const bool keep_dims = attrs.keep_dims;
  const bool has_axes = c.num_inputs() > 1;
  if (has_axes) RETURN_IF_ERROR(ExpectInteger(c.input(1), "the axes"));
  const Tensor* axes = has_axes ? c.value(1) : nullptr;
  if (x.ranked && (!has_axes || axes)) {
    ASSIGN_OR_RETURN(const uint32_t mask, ReducedAxes(attrs, axes, x.rank()));
    c.output() = Reduced(x, mask, keep_dims);
  } else if (x.ranked && keep_dims) {
    c.output() = TensorInfo::Ranked(x.dtype, x.rank());
  } else if (!has_axes && !keep_dims) {
    c.output() = TensorInfo::Of(x.dtype, {});
  } else {
    c.output() = TensorInfo::Unranked(x.dtype);
  }
  return absl::OkStatus();
}

template <DTypeSet kTakes>
absl::Status ReductionRule(ShapeContext& c) {
  return DescribeReduction(c, kTakes);
}

absl::Status ArgExtremeRule(ShapeContext& c) {
  const auto& attrs = c.attrs<ArgMaxAttrs>();
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectOneOf(x.dtype, kReals | kBools));
  RETURN_IF_ERROR(ExpectOneInteger(c.input(1), "the axis"));
  ASSIGN_OR_RETURN(const DType dtype, PositionType(attrs.dtype));
  const bool keep_dims = attrs.keep_dims;
  c.output() = TensorInfo::Unranked(dtype);
  if (!x.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      const int axis,
      NormalizeAxis(c.value(1) ? IntAt(*c.value(1), 0) : 0, x.rank()));
  if (!c.value(1)) {
    c.output() = TensorInfo::Ranked(dtype, x.rank() - !keep_dims);
    return absl::OkStatus();
  }
  c.output() = Reduced(x, InputMask(axis), keep_dims).As(dtype);
  if (x.dims[axis] == 0 && c.output().size() > 0) {
    return Invalid("axis ", axis, " is empty");
  }
  return absl::OkStatus();
}

absl::Status ScanRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectOneOf(x.dtype, kNumbers));
  RETURN_IF_ERROR(ExpectOneInteger(c.input(1), "the axis"));
  if (x.ranked && c.value(1)) {
    RETURN_IF_ERROR(NormalizeAxis(IntAt(*c.value(1), 0), x.rank()).status());
  }
  c.output() = x.Type();
  return absl::OkStatus();
}

absl::Status FloatScanRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectOneOf(c.input(0).dtype, kFloats));
  return ScanRule(c);
}

absl::Status TopKRule(ShapeContext& c) {
  const auto& attrs = c.attrs<TopKAttrs>();
  TensorInfo y = c.input(0).Type();
  RETURN_IF_ERROR(ExpectOneOf(y.dtype, kReals));
  ASSIGN_OR_RETURN(const Dim k, SizeIn(c.input(1), "k"));
  ASSIGN_OR_RETURN(const DType dtype, PositionType(attrs.dtype));
  if (y.ranked) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attrs.axis, y.rank()));
    if (Exceeds(k, y.dims[axis])) {
      return Invalid("cannot take the top ", k.ToString(), " of ",
                     y.dims[axis].ToString());
    }
    y.dims[axis] = k;
  }
  c.output(1) = y.As(dtype);
  c.output(0) = std::move(y);
  return absl::OkStatus();
}

absl::Status SegmentRule(ShapeContext& c) {
  const TensorInfo& data = c.input(0);
  const TensorInfo& ids = c.input(1);
  RETURN_IF_ERROR(ExpectOneOf(data.dtype, kReals));
  RETURN_IF_ERROR(ExpectInteger(ids, "the segment ids"));
  Dim count;
  int id_rank = ids.rank();
  if (c.num_inputs() > 2) {
    ASSIGN_OR_RETURN(count, SizeIn(c.input(2), "the number of segments"));
  } else {
    RETURN_IF_ERROR(ExpectRank(ids, 1, "the segment ids"));
    id_rank = 1;
  }
  c.output() = TensorInfo::Unranked(data.dtype);
  if (!data.ranked || id_rank < 0) return absl::OkStatus();
  bool fits = id_rank <= data.rank();
  for (int axis = 0; axis < id_rank; ++axis) {
    fits &= MergeDims(ids.dim(axis), data.dim(axis)).ok();
  }
  if (!fits) {
    return Invalid("segment ids ", ids.ToString(), " do not fit data ",
                   data.ToString());
  }
  Dims dims = {count};
  dims.insert(dims.end(), data.dims.begin() + id_rank, data.dims.end());
  c.output() = TensorInfo::Of(data.dtype, std::move(dims));
  return absl::OkStatus();
}

absl::Status BincountRule(ShapeContext& c) {
  const TensorInfo& values = c.input(0);
  const TensorInfo& weights = c.input(2);
  RETURN_IF_ERROR(ExpectInteger(values, "the values"));
  RETURN_IF_ERROR(ExpectOneOf(weights.dtype, kReals));
  ASSIGN_OR_RETURN(const Dim size, SizeIn(c.input(1), "the size"));
  if (weights.size() > 0 && values.size() >= 0 && weights.dims != values.dims) {
    return Invalid("weights ", weights.ToString(), " do not fit values ",
                   values.ToString());
  }
  if (!c.attrs<BincountAttrs>().by_row || values.rank() == 0 ||
      values.rank() == 1) {
    c.output() = TensorInfo::Of(weights.dtype, {size});
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(ExpectRank(values, 2, "the values"));
  c.output() = values.ranked
                   ? TensorInfo::Of(weights.dtype, {values.extent(0), size})
                   : TensorInfo::Unranked(weights.dtype);
  return absl::OkStatus();
}

absl::Status SearchSortedRule(ShapeContext& c) {
  const TensorInfo& sorted = c.input(0);
  const TensorInfo& values = c.input(1);
  ASSIGN_OR_RETURN(const DType common, CommonDType(c, 0, 2));
  RETURN_IF_ERROR(ExpectOneOf(common, kReals));
  ASSIGN_OR_RETURN(const DType dtype,
                   PositionType(c.attrs<SearchSortedAttrs>().dtype));
  if (sorted.ranked && sorted.rank() != 1) {
    RETURN_IF_ERROR(ExpectRank(sorted, 2, "the sorted rows"));
    RETURN_IF_ERROR(ExpectRank(values, 2, "the values"));
    RETURN_IF_ERROR(MergeDims(sorted.dim(0), values.dim(0)).status());
  }
  c.output() = values.As(dtype);
  return absl::OkStatus();
}

constexpr uint32_t kCannotFail = Op::kWidensFloat16 | Op::kTotal;

constexpr Op Reduction(const char* name, ShapeRule rule, int min_inputs = 1) {
  return {.name = name,
          .min_inputs = min_inputs,
          .max_inputs = 2,
          .rule = rule,
          .traits = kCannotFail,
          .shape_inputs = InputMask(1)};
}

constexpr Op Segment(const char* name) {
  return {.name = name,
          .min_inputs = 2,
          .max_inputs = 3,
          .rule = SegmentRule,
          .traits = Op::kWidensFloat16,
          .shape_inputs = InputMask(2)};
}

}  // namespace

absl::StatusOr<uint32_t> ReducedAxes(const ReduceAttrs& attrs,
                                     const Tensor* axes, int rank) {
  static_assert(kMaxRank < 31);
  if (rank > kMaxRank) return Invalid("rank ", rank, " is too high");
  if (!axes || (axes->size() == 0 && attrs.empty_is_all)) {
    return InputMask(rank) - 1;
  }
  uint32_t mask = 0;
  for (int64_t i = 0; i < axes->size(); ++i) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(IntAt(*axes, i), rank));
    mask |= InputMask(axis);
  }
  return mask;
}

const OpWith<ReduceAttrs> kReduceSum =
    With<ReduceAttrs>(Reduction("ReduceSum", ReductionRule<kNumbers>));
const OpWith<ReduceAttrs> kReduceMean =
    With<ReduceAttrs>(Reduction("ReduceMean", ReductionRule<kNumbers>));
const OpWith<ReduceAttrs> kReduceProd =
    With<ReduceAttrs>(Reduction("ReduceProd", ReductionRule<kNumbers>));
const OpWith<ReduceAttrs> kReduceMax =
    With<ReduceAttrs>(Reduction("ReduceMax", ReductionRule<kReals | kBools>));
const OpWith<ReduceAttrs> kReduceMin =
    With<ReduceAttrs>(Reduction("ReduceMin", ReductionRule<kReals | kBools>));
const OpWith<ReduceAttrs> kReduceAll =
    With<ReduceAttrs>(Reduction("ReduceAll", ReductionRule<kBools>));
const OpWith<ReduceAttrs> kReduceAny =
    With<ReduceAttrs>(Reduction("ReduceAny", ReductionRule<kBools>));
const OpWith<ArgMaxAttrs> kArgMax =
    With<ArgMaxAttrs>(Reduction("ArgMax", ArgExtremeRule, 2));
const OpWith<ArgMaxAttrs> kArgMin =
    With<ArgMaxAttrs>(Reduction("ArgMin", ArgExtremeRule, 2));
const OpWith<CumSumAttrs> kCumSum =
    With<CumSumAttrs>(Reduction("CumSum", ScanRule, 2));
const OpWith<CumSumAttrs> kCumProd =
    With<CumSumAttrs>(Reduction("CumProd", ScanRule, 2));
const Op kLogCumSumExp = Reduction("LogCumSumExp", FloatScanRule, 2);

const OpWith<TopKAttrs> kTopK = With<TopKAttrs>({.name = "TopK",
                                                 .min_inputs = 2,
                                                 .num_outputs = 2,
                                                 .rule = TopKRule,
                                                 .traits = kCannotFail,
                                                 .shape_inputs = InputMask(1)});

const Op kSegmentSum = Segment("SegmentSum");
const Op kSegmentMean = Segment("SegmentMean");
const Op kSegmentProd = Segment("SegmentProd");
const Op kSegmentMax = Segment("SegmentMax");
const Op kSegmentMin = Segment("SegmentMin");

const OpWith<BincountAttrs> kBincount =
    With<BincountAttrs>({.name = "Bincount",
                         .min_inputs = 3,
                         .rule = BincountRule,
                         .traits = Op::kWidensFloat16,
                         .shape_inputs = InputMask(1)});
const OpWith<SearchSortedAttrs> kSearchSorted =
    With<SearchSortedAttrs>({.name = "SearchSorted",
                             .min_inputs = 2,
                             .rule = SearchSortedRule,
                             .traits = kCannotFail});

}  // namespace sluice::ops
