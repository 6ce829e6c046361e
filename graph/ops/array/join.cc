// The rules of the ops that join tensors or cut them apart.

#include <algorithm>
#include <optional>

#include "graph/attrs_box.h"
#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

// The rank of a Concat, or -1 if it is unknown.
int ConcatRank(const ShapeContext& c, bool skip_empty) {
  bool all_ranked = true;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const TensorInfo& x = c.input(i);
    const bool may_be_skipped = skip_empty && x.rank() == 1 && x.dims[0] <= 0;
    if (x.ranked && !may_be_skipped) return x.rank();
    all_ranked &= x.ranked;
  }
  return all_ranked ? 1 : -1;
}

absl::Status ConcatRule(ShapeContext& c) {
  const auto& attrs = c.attrs<ConcatAttrs>();
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, c.num_inputs()));
  const bool skip_empty = attrs.skip_empty;
  const int rank = ConcatRank(c, skip_empty);
  c.output() = TensorInfo::Ranked(dtype, rank);
  if (rank < 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attrs.axis, rank));

  int64_t length = 0;
  std::optional<Shape> binding;  // from the inputs that are sure to count
  std::optional<TensorInfo> doubtful;
  for (int i = 0; i < c.num_inputs(); ++i) {
    TensorInfo x = c.input(i).As(dtype);
    if (!x.ranked) x = TensorInfo::Ranked(dtype, rank);
    if (skip_empty && rank > 1 && x.rank() == 1 && x.dims[0] <= 0) continue;
    RETURN_IF_ERROR(ExpectRank(x, rank, "each tensor to join"));
    const int64_t own = x.dims[axis];
    length = DimSum(length, own);
    x.dims[axis] = kUnknownDim;
    if (!skip_empty || own > 0) {
      ASSIGN_OR_RETURN(binding, MergeShapes(binding.value_or(x.dims), x.dims,
                                            "the other dimensions"));
    } else if (!doubtful) {
      doubtful = x;
    } else if (own == kUnknownDim) {
      doubtful = Join(*doubtful, x);
    }
  }
  c.output().dims = binding ? *binding : doubtful->dims;
  c.output().dims[axis] = length;
  return absl::OkStatus();
}

absl::Status StackRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, c.num_inputs()));
  TensorInfo& y = c.output() = TensorInfo::Unranked(dtype);
  for (int i = 0; i < c.num_inputs(); ++i) {
    const TensorInfo& x = c.input(i);
    if (!y.ranked) {
      y = x.As(dtype);
    } else if (x.ranked) {
      ASSIGN_OR_RETURN(y.dims,
                       MergeShapes(y.dims, x.dims, "the shapes to stack"));
    }
  }
  if (!y.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis,
                   NormalizeAxis(c.attrs<StackAttrs>().axis, y.rank() + 1));
  y.dims.insert(y.dims.begin() + axis, c.num_inputs());
  return absl::OkStatus();
}

absl::Status UnstackRule(ShapeContext& c) {
  TensorInfo slice = c.input(0).Type();
  if (slice.ranked) {
    ASSIGN_OR_RETURN(const int axis,
                     NormalizeAxis(c.attrs<UnstackAttrs>().axis, slice.rank()));
    if (!MergeDims(slice.dims[axis], c.num_outputs()).ok()) {
      return Invalid("cannot unstack axis ", axis, " of ", slice.ToString(),
                     " into ", c.num_outputs(), " tensors");
    }
    slice.dims.erase(slice.dims.begin() + axis);
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.output(i) = slice;
  return absl::OkStatus();
}

absl::StatusOr<Shape> EqualSizes(int64_t length, int parts, bool uneven) {
  if (length == kUnknownDim) return Shape(parts, kUnknownDim);
  Shape sizes(parts, (length + parts - 1) / parts);
  sizes.back() = length - sizes[0] * (parts - 1);
  if (uneven ? sizes.back() < 0 : length % parts != 0) {
    return Invalid("cannot split ", length, " evenly into ", parts, " parts");
  }
  return sizes;
}

absl::StatusOr<Shape> GivenSizes(int64_t length, int parts,
                                 const TensorInfo& given) {
  RETURN_IF_ERROR(ExpectInteger(given, "the sizes"));
  if (given.size() >= 0 && given.size() != parts) {
    return Invalid("there are ", given.size(), " sizes for ", parts, " parts");
  }
  if (!given.value) return Shape(parts, kUnknownDim);
  ASSIGN_OR_RETURN(Shape sizes, IntsOf(*given.value));
  int64_t* rest = nullptr;
  int64_t total = 0;
  for (int64_t& size : sizes) {
    if (size == -1 && !rest) {
      rest = &size;
    } else if (size < 0) {
      return Invalid("a part cannot have size ", size);
    } else {
      total = DimSum(total, size);
    }
  }
  if (length == kUnknownDim) return sizes;
  if (rest ? total > length : total != length) {
    return Invalid("the sizes add up to ", total, ", but the axis has ",
                   length);
  }
  if (rest) *rest = length - total;
  return sizes;
}

absl::Status SplitRule(ShapeContext& c) {
  const auto& attrs = c.attrs<SplitAttrs>();
  const TensorInfo& x = c.input(0);
  const int parts = c.num_outputs();
  if (parts == 0) return Invalid("cannot split into no parts");
  for (int i = 0; i < parts; ++i) c.output(i) = x.Type();
  if (!x.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attrs.axis, x.rank()));
  ASSIGN_OR_RETURN(const Shape sizes,
                   c.num_inputs() > 1
                       ? GivenSizes(x.dims[axis], parts, c.input(1))
                       : EqualSizes(x.dims[axis], parts, attrs.uneven));
  for (int i = 0; i < parts; ++i) c.output(i).dims[axis] = sizes[i];
  return absl::OkStatus();
}

}  // namespace

const OpWith<ConcatAttrs> kConcat = With<ConcatAttrs>(
    {.name = "Concat",
     .max_inputs = kVariadic,
     .rule = ConcatRule,
     .traits = Op::kTotal | Op::kMayView | Op::kMovesElements});
const OpWith<StackAttrs> kStack = With<StackAttrs>(
    {.name = "Stack",
     .max_inputs = kVariadic,
     .rule = StackRule,
     .traits = Op::kTotal | Op::kMayView | Op::kMovesElements});
const OpWith<UnstackAttrs> kUnstack = With<UnstackAttrs>(
    {.name = "Unstack",
     .num_outputs = kVariadic,
     .rule = UnstackRule,
     .traits = Op::kTotal | Op::kMayView | Op::kMovesElements});
const OpWith<SplitAttrs> kSplit =
    With<SplitAttrs>({.name = "Split",
                      .max_inputs = 2,
                      .num_outputs = kVariadic,
                      .rule = SplitRule,
                      .traits = Op::kTotal | Op::kMayView | Op::kMovesElements,
                      .shape_inputs = InputMask(1)});

}  // namespace sluice::ops
