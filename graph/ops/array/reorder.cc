// The rules of the ops that permute, mirror and pad tensors.

#include <algorithm>
#include <optional>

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
  for (int i = 0; i < rank; ++i) c.output().dims[i] = x.extent(perm[i]);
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
  return MergeShapes({x.extent(axes[0])}, {c.input(1).extent(0)},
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

absl::StatusOr<Dim> PaddedDim(const Dim& dim, const Dim& before,
                              const Dim& after, const PadAttrs& attrs) {
  const auto [mode, strict] = attrs;
  if (strict && Exceeds(0, MinOf(before, after))) {
    return Invalid("pads must not be negative");
  }
  const Dim padded = dim + before + after;
  const Dim kept = dim + MinOf(before, 0) + MinOf(after, 0);
  const bool mirrors = mode == PadMode::kReflect || mode == PadMode::kSymmetric;
  const Dim room = MaxOf(dim - (mode == PadMode::kReflect ? 1 : 0), 0);
  if (Exceeds(0, padded) ||
      (mode != PadMode::kConstant && Exceeds(1, kept) && IsPositive(padded)) ||
      (strict && mirrors && Exceeds(MaxOf(before, after), room))) {
    return Invalid("cannot pad a dimension of ", dim.ToString(), " by ",
                   before.ToString(), " and ", after.ToString());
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
  const std::optional<Dims> widths = pads.Integers();
  if (rank < 0 || !widths || (named && !c.value(3))) return absl::OkStatus();
  ASSIGN_OR_RETURN(const AxisPads all,
                   PadsOf(*widths, named ? c.value(3) : nullptr, rank));
  for (int i = 0; i < rank; ++i) {
    ASSIGN_OR_RETURN(c.output().dims[i],
                     PaddedDim(x.extent(i), all.before[i], all.after[i],
                               c.attrs<PadAttrs>()));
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
  c.output() = TensorInfo::Of(x.dtype, {x.extent(0)});
  for (int i = 1; i < 4; ++i) {
    const Dim factor = Dim(block) * (i == channels ? block : 1);
    Dim dim = x.extent(i) * factor;
    if ((i == channels) == kToSpace) {
      ASSIGN_OR_RETURN(dim, DimQuotient(x.extent(i), factor,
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
  Dims& dims = c.output().dims = x.dims;
  const Dim offsets = ProductOf(block.dims);
  if (Exceeds(1, offsets)) return Invalid("the block sizes must be positive");
  dims[0] = x.dims[0] * offsets;
  if (kToSpace) {
    ASSIGN_OR_RETURN(dims[0], DimQuotient(x.dims[0], offsets, "the batch"));
  }
  std::fill_n(dims.begin() + 1, spatial, Dim());
  const std::optional<Dims> margins = c.input(2).Integers();
  if (!margins) return absl::OkStatus();
  ASSIGN_OR_RETURN(const AxisPads pads, PadsOf(*margins, nullptr, spatial));
  for (int i = 0; i < spatial; ++i) {
    if (Exceeds(0, pads.before[i]) || Exceeds(0, pads.after[i])) {
      return Invalid("the margins must not be negative");
    }
    const Dim margin = pads.before[i] + pads.after[i];
    if (!kToSpace) {
      ASSIGN_OR_RETURN(
          dims[i + 1],
          DimQuotient(x.dims[i + 1] + margin, block.dims[i], "a padded side"));
      continue;
    }
    const Dim whole = x.dims[i + 1] * block.dims[i];
    if (Exceeds(margin, whole)) {
      return Invalid("cannot crop ", margin.ToString(), " of ",
                     whole.ToString());
    }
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

absl::StatusOr<AxisPads> PadsOf(DimsView pads, const Tensor* named, int rank) {
  Shape axes = AllAxes(rank);
  if (named) {
    ASSIGN_OR_RETURN(axes, DistinctAxes(*named, rank));
  }
  if (pads.size() != 2 * axes.size()) {
    return Invalid("there are ", pads.size(), " pads for ", axes.size(),
                   " axes");
  }
  AxisPads all{Dims(rank, 0), Dims(rank, 0)};
  for (size_t i = 0; i < pads.size(); ++i) {
    const Dim& pad = pads[i];
    if (pad.number() < -kMaxTensorBytes || pad.number() > kMaxTensorBytes) {
      return Invalid("a pad of ", pad.number(), " is beyond the limit");
    }
    (i % 2 == 0 ? all.before : all.after)[axes[i / 2]] = pad;
  }
  return all;
}

const Op kTranspose{.name = "Transpose",
                    .max_inputs = 2,
                    .rule = TransposeRule,
                    .traits = kRearranges,
                    .shape_inputs = InputMask(1)};
const Op kReverse{.name = "Reverse",
                  .min_inputs = 2,
                  .rule = ReverseRule,
                  .traits = kRearranges,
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
const OpWith<PadAttrs> kPad = With<PadAttrs>({.name = "Pad",
                                              .min_inputs = 2,
                                              .max_inputs = 4,
                                              .rule = PadRule,
                                              .traits = kRearranges,
                                              .shape_inputs = InputMask(1, 3)});
const OpWith<DepthToSpaceAttrs> kDepthToSpace = With<DepthToSpaceAttrs>(
    {.name = "DepthToSpace", .rule = DepthRule<true>, .traits = kRearranges});
const OpWith<DepthToSpaceAttrs> kSpaceToDepth = With<DepthToSpaceAttrs>(
    {.name = "SpaceToDepth", .rule = DepthRule<false>, .traits = kRearranges});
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
