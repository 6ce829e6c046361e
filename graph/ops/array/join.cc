// The rules of the ops that join tensors or cut them apart.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "graph/attrs_box.h"
#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

// The rank of a Concat, or -1 if it is unknown.
int ConcatRank(const ShapeContext& c, bool skip_empty) {
  bool all_ranked = true;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const TensorInfo& x = c.input(i);
    if (x.ranked && !(skip_empty && x.rank() == 1 && x.dim(0) <= 0)) {
      return x.rank();
    }
    all_ranked &= x.ranked;
  }
  return all_ranked ? 1 : -1;
}

// What the parts of a Concat have in common. Whether one is empty is asked only
// if they disagree, so a cache needs no plan of its own while it is.
absl::StatusOr<Dims> OtherDims(absl::Span<const TensorInfo> parts,
                               DimsView lengths, bool skip_empty) {
  const auto agrees = [&](const TensorInfo& part) {
    return Coincide(part.dims, parts[0].dims);
  };
  if (std::ranges::all_of(parts, agrees)) return parts[0].dims;
  std::optional<Dims> binding;  // from the parts that are sure to count
  TensorInfo doubtful = parts[0];
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::optional<bool> skipped =
        skip_empty ? IsEqual(lengths[i], 0, /*likely=*/false) : false;
    if (!skipped) {
      doubtful = Join(doubtful, parts[i]);
    } else if (!*skipped) {
      ASSIGN_OR_RETURN(
          binding, MergeShapes(binding.value_or(parts[i].dims), parts[i].dims,
                               "the other dimensions"));
    }
  }
  return binding.value_or(doubtful.dims);
}

absl::Status ConcatRule(ShapeContext& c) {
  const auto& attrs = c.attrs<ConcatAttrs>();
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, c.num_inputs()));
  const bool skip_empty = attrs.skip_empty;
  const int rank = ConcatRank(c, skip_empty);
  c.output() = TensorInfo::Ranked(dtype, rank);
  if (rank < 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attrs.axis, rank));

  Dim length = 0;
  std::vector<TensorInfo> parts;  // with 0 along the axis
  Dims lengths;
  for (int i = 0; i < c.num_inputs(); ++i) {
    TensorInfo x = c.input(i).As(dtype);
    if (!x.ranked) x = TensorInfo::Ranked(dtype, rank);
    if (skip_empty && rank > 1 && x.rank() == 1 && !Differ(x.dims[0], 0)) {
      continue;
    }
    RETURN_IF_ERROR(ExpectRank(x, rank, "each tensor to join"));
    length = length + lengths.emplace_back(std::exchange(x.dims[axis], 0));
    parts.push_back(std::move(x));
  }
  ASSIGN_OR_RETURN(c.output().dims, OtherDims(parts, lengths, skip_empty));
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
    if (Differ(slice.dims[axis], c.num_outputs())) {
      return Invalid("cannot unstack axis ", axis, " of ", slice.ToString(),
                     " into ", c.num_outputs(), " tensors");
    }
    slice.dims.erase(slice.dims.begin() + axis);
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.output(i) = slice;
  return absl::OkStatus();
}

absl::StatusOr<Dims> EqualSizes(const Dim& length, int parts, bool uneven) {
  Dims sizes(parts, FloorQuotient(length + (uneven ? parts - 1 : 0), parts));
  if (uneven) sizes.back() = length - sizes[0] * (parts - 1);
  if (uneven ? Exceeds(0, sizes.back()) : Differ(sizes[0] * parts, length)) {
    return Invalid("cannot split ", length.ToString(), " evenly into ", parts,
                   " parts");
  }
  return sizes;
}

absl::StatusOr<Dims> GivenSizes(const Dim& length, int parts,
                                const TensorInfo& given) {
  RETURN_IF_ERROR(ExpectInteger(given, "the sizes"));
  if (given.size() >= 0 && given.size() != parts) {
    return Invalid("there are ", given.size(), " sizes for ", parts, " parts");
  }
  Dims sizes = given.Integers().value_or(Dims(parts));
  Dim* rest = nullptr;
  Dim total = 0;
  for (Dim& size : sizes) {
    const std::optional<bool> negative = IsLess(size, 0, /*likely=*/false);
    if (!negative) size = Dim();
    if (!negative.value_or(false)) {
      total = total + size;
    } else if (rest == nullptr && !Differ(size, -1)) {
      rest = &size;
    } else {
      return Invalid("a part cannot have size ", size.ToString());
    }
  }
  if (rest ? Exceeds(total, length) : Differ(total, length)) {
    return Invalid("the sizes add up to ", total.ToString(),
                   ", but the axis has ", length.ToString());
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
  ASSIGN_OR_RETURN(const Dims sizes,
                   c.num_inputs() > 1
                       ? GivenSizes(x.dims[axis], parts, c.input(1))
                       : EqualSizes(x.dims[axis], parts, attrs.uneven));
  for (int i = 0; i < parts; ++i) c.output(i).dims[axis] = sizes[i];
  return absl::OkStatus();
}

}  // namespace

const OpWith<ConcatAttrs> kConcat = With<ConcatAttrs>({.name = "Concat",
                                                       .max_inputs = kVariadic,
                                                       .rule = ConcatRule,
                                                       .traits = kRearranges});
const OpWith<ConcatAttrs> kAppend =
    With<ConcatAttrs>({.name = "Append",
                       .min_inputs = 2,
                       .rule = ConcatRule,
                       .traits = Op::kTotal | Op::kExtends});
const OpWith<StackAttrs> kStack = With<StackAttrs>({.name = "Stack",
                                                    .max_inputs = kVariadic,
                                                    .rule = StackRule,
                                                    .traits = kRearranges});
const OpWith<UnstackAttrs> kUnstack =
    With<UnstackAttrs>({.name = "Unstack",
                        .num_outputs = kVariadic,
                        .rule = UnstackRule,
                        .traits = kRearranges});
const OpWith<SplitAttrs> kSplit =
    With<SplitAttrs>({.name = "Split",
                      .max_inputs = 2,
                      .num_outputs = kVariadic,
                      .rule = SplitRule,
                      .traits = kRearranges,
                      .shape_inputs = InputMask(1)});

}  // namespace sluice::ops
