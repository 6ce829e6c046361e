// The rules of the ops that permute, mirror and pad tensors.

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"

namespace sluice::ops {
namespace {

absl::Status TransposeRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const bool given = c.num_inputs() > 1;
  int rank = x.rank();
  if (given) {
    ASSIGN_OR_RETURN(const int length,
                     ListLength(c.input(1), "the permutation"));
    if (length >= 0) {
      RETURN_IF_ERROR(ExpectRank(x, length, "the tensor to transpose"));
      rank = length;
    }
  }
  c.output() = TensorInfo::Ranked(x.dtype, rank);
  if (rank < 0 || (given && !c.value(1))) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Shape perm,
                   PermutationOf(given ? c.value(1) : nullptr, rank));
  for (int i = 0; i < rank; ++i) c.output().dims[i] = x.dim(perm[i]);
  return absl::OkStatus();
}

absl::Status ReverseRule(ShapeContext& c) {
  RETURN_IF_ERROR(ListLength(c.input(1), "the axes").status());
  c.output() = c.input(0).Type();
  if (!c.input(0).ranked || !c.value(1)) return absl::OkStatus();
  return DistinctAxes(*c.value(1), c.input(0).rank()).status();
}

absl::Status ReverseSequenceRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectInteger(c.input(1), "the lengths"));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 1, "the lengths"));
  c.output() = x.Type();
  if (!x.ranked) return absl::OkStatus();
  const auto& attrs = c.attrs<ReverseSequenceAttrs>();
  ASSIGN_OR_RETURN(const Shape axes,
                   DistinctAxes({attrs.batch_axis, attrs.time_axis}, x.rank()));
  return MergeShapes({x.dim(axes[0])}, {c.input(1).dim(0)},
                     "the batch and its lengths")
      .status();
}

absl::Status RollRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  ASSIGN_OR_RETURN(const int shifts, ListLength(c.input(1), "the shifts"));
  ASSIGN_OR_RETURN(const int axes, ListLength(c.input(2), "the axes"));
  RETURN_IF_ERROR(MergeShapes({shifts}, {axes}, "shifts and axes").status());
  c.output() = x.Type();
  for (int i = 0; x.ranked && c.value(2) && i < axes; ++i) {
    RETURN_IF_ERROR(NormalizeAxis(IntAt(*c.value(2), i), x.rank()).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> PaddedDim(int64_t dim, int64_t before, int64_t after,
                                  const PadAttrs& attrs) {
  const auto [mode, strict] = attrs;
  if (strict && std::min(before, after) < 0) {
    return Invalid("pads must not be negative");
  }
  if (dim == kUnknownDim) return kUnknownDim;
  const int64_t padded = dim + before + after;
  const int64_t kept =
      dim + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  const int64_t widest = std::max(before, after);
  const bool too_wide = (mode == PadMode::kReflect && widest >= dim) ||
                        (mode == PadMode::kSymmetric && widest > dim);
  if (padded < 0 || (mode != PadMode::kConstant && kept <= 0 && padded > 0) ||
      (strict && too_wide && widest > 0)) {
    return Invalid("cannot pad a dimension of ", dim, " by ", before, " and ",
                   after);
  }
  return padded;
}

absl::Status PadRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const TensorInfo& pads = c.input(1);
  const bool named = c.num_inputs() > 3;
  RETURN_IF_ERROR(ExpectInteger(pads, "the pads"));
  RETURN_IF_ERROR(ExpectRank(pads, 2, "the pads"));
  if (!MergeDims(pads.dim(1), 2).ok() || pads.dim(0) > kMaxRank) {
    return Invalid("the pads must be a pair for each axis, but are ",
                   pads.ToString());
  }
  if (c.num_inputs() > 2 && x.dtype != DType::kUnknown) {
    RETURN_IF_ERROR(ExpectDType(c.input(2), x.dtype, "the value"));
    RETURN_IF_ERROR(ExpectOneElement(c.input(2), "the value"));
  }
  if (named) RETURN_IF_ERROR(ListLength(c.input(3), "the axes").status());
  const int rank = x.ranked || named ? x.rank() : static_cast<int>(pads.dim(0));
  c.output() = TensorInfo::Ranked(x.dtype, rank);
  if (rank < 0 || !pads.value || (named && !c.value(3))) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const AxisPads all,
                   PadsOf(*pads.value, named ? c.value(3) : nullptr, rank));
  for (int i = 0; i < rank; ++i) {
    ASSIGN_OR_RETURN(
        c.output().dims[i],
        PaddedDim(x.dim(i), all.before[i], all.after[i], c.attrs<PadAttrs>()));
  }
  return absl::OkStatus();
}

template <bool kToSpace>
absl::Status DepthRule(ShapeContext& c) {
  const auto& attrs = c.attrs<DepthToSpaceAttrs>();
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectRank(x, 4, "the image"));
  const int64_t block = attrs.block;
  if (block < 1) return Invalid("the block size must be positive");
  const int channels = attrs.channels_first ? 1 : 3;
  c.output() = TensorInfo::Of(x.dtype, {x.dim(0)});
  for (int i = 1; i < 4; ++i) {
    const int64_t factor = i == channels ? DimProduct(block, block) : block;
    int64_t dim = DimProduct(x.dim(i), factor);
    if ((i == channels) == kToSpace) {
      ASSIGN_OR_RETURN(dim, DimQuotient(x.dim(i), factor,
                                        kToSpace ? "the depth" : "a side"));
    }
    c.output().dims.push_back(dim);
  }
  return absl::OkStatus();
}

template <bool kToSpace>
absl::Status BatchRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  ASSIGN_OR_RETURN(const TensorInfo block, ShapedBy(c.input(1), x.dtype));
  RETURN_IF_ERROR(ExpectInteger(c.input(2), "the margins"));
  c.output() = TensorInfo::Ranked(x.dtype, x.rank());
  if (!x.ranked || !block.ranked) return absl::OkStatus();
  const int spatial = block.rank();
  RETURN_IF_ERROR(ExpectMinRank(x, spatial + 1, "the input"));
  if (c.input(2).ranked) {
    RETURN_IF_ERROR(
        MergeShapes(c.input(2).dims, {spatial, 2}, "the margins and the block")
            .status());
  }
  Shape& dims = c.output().dims = x.dims;
  const int64_t offsets = DimProduct(block.dims);
  if (offsets == 0) return Invalid("the block sizes must be positive");
  dims[0] = DimProduct(x.dims[0], offsets);
  if (kToSpace) {
    ASSIGN_OR_RETURN(dims[0], DimQuotient(x.dims[0], offsets, "the batch"));
  }
  std::fill_n(dims.begin() + 1, spatial, kUnknownDim);
  if (!c.value(2)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const AxisPads pads, PadsOf(*c.value(2), nullptr, spatial));
  for (int i = 0; i < spatial; ++i) {
    if (pads.before[i] < 0 || pads.after[i] < 0) {
      return Invalid("the margins must not be negative");
    }
    const int64_t margin = pads.before[i] + pads.after[i];
    if (!kToSpace) {
      ASSIGN_OR_RETURN(dims[i + 1],
                       DimQuotient(DimSum(x.dims[i + 1], margin), block.dims[i],
                                   "a padded side"));
      continue;
    }
    const int64_t whole = DimProduct(x.dims[i + 1], block.dims[i]);
    if (whole == kUnknownDim) continue;
    if (whole < margin) return Invalid("cannot crop ", margin, " of ", whole);
    dims[i + 1] = whole - margin;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Shape> PermutationOf(const Tensor* perm, int rank) {
  if (perm) return DistinctAxes(*perm, rank);
  Shape reversed = AllAxes(rank);
  std::ranges::reverse(reversed);
  return reversed;
}

absl::StatusOr<AxisPads> PadsOf(const Tensor& pads, const Tensor* named,
                                int rank) {
  Shape axes = AllAxes(rank);
  if (named) {
    ASSIGN_OR_RETURN(axes, DistinctAxes(*named, rank));
  }
  if (pads.size() != 2 * axes.size()) {
    return Invalid("the pads are ", pads.TypeString(), " for ", axes.size(),
                   " axes");
  }
  AxisPads all{Shape(rank, 0), Shape(rank, 0)};
  for (int64_t i = 0; i < pads.size(); ++i) {
    const int64_t pad = IntAt(pads, i);
    if (pad < -kMaxTensorBytes || pad > kMaxTensorBytes) {
      return Invalid("a pad of ", pad, " is beyond the limit");
    }
    (i % 2 == 0 ? all.before : all.after)[axes[i / 2]] = pad;
  }
  return all;
}

const Op kTranspose{.name = "Transpose",
                    .max_inputs = 2,
                    .rule = TransposeRule,
                    .traits = Op::kTotal | Op::kMayView | Op::kMovesElements,
                    .shape_inputs = InputMask(1)};
const Op kReverse{.name = "Reverse",
                  .min_inputs = 2,
                  .rule = ReverseRule,
                  .traits = Op::kTotal | Op::kMayView | Op::kMovesElements,
                  .shape_inputs = InputMask(1)};
const OpWith<ReverseSequenceAttrs> kReverseSequence =
    With<ReverseSequenceAttrs>({.name = "ReverseSequence",
                                .min_inputs = 2,
                                .rule = ReverseSequenceRule,
                                .traits = Op::kMovesElements});
const Op kRoll{.name = "Roll",
               .min_inputs = 3,
               .rule = RollRule,
               .traits = Op::kTotal | Op::kMovesElements,
               .shape_inputs = InputMask(1, 2)};
const OpWith<PadAttrs> kPad =
    With<PadAttrs>({.name = "Pad",
                    .min_inputs = 2,
                    .max_inputs = 4,
                    .rule = PadRule,
                    .traits = Op::kTotal | Op::kMayView | Op::kMovesElements,
                    .shape_inputs = InputMask(1, 3)});
const OpWith<DepthToSpaceAttrs> kDepthToSpace = With<DepthToSpaceAttrs>(
    {.name = "DepthToSpace",
     .rule = DepthRule<true>,
     .traits = Op::kTotal | Op::kMayView | Op::kMovesElements});
const OpWith<DepthToSpaceAttrs> kSpaceToDepth = With<DepthToSpaceAttrs>(
    {.name = "SpaceToDepth",
     .rule = DepthRule<false>,
     .traits = Op::kTotal | Op::kMayView | Op::kMovesElements});
const Op kSpaceToBatch{.name = "SpaceToBatch",
                       .min_inputs = 3,
                       .rule = BatchRule<false>,
                       .traits = Op::kTotal | Op::kMovesElements,
                       .shape_inputs = InputMask(1, 2)};
const Op kBatchToSpace{.name = "BatchToSpace",
                       .min_inputs = 3,
                       .rule = BatchRule<true>,
                       .traits = Op::kTotal | Op::kMovesElements,
                       .shape_inputs = InputMask(1, 2)};

}  // namespace sluice::ops
