#include "graph/ops/array/slicer.h"

#include <algorithm>
#include <bit>

#include "graph/attrs_box.h"
#include "graph/ops/array/array.h"

namespace sluice::ops {
namespace {

using Axis = Selection::Axis;

constexpr Axis kUnknownAxis{0, 1, kUnknownDim};

absl::Status ZeroStep() { return Invalid("the step of a slice must not be 0"); }

// A bound counted from the front, within the positions that `step` can reach.
int64_t ClampBound(int64_t bound, int64_t dim, int64_t step) {
  if (bound < 0) bound += dim;
  return step > 0 ? std::clamp<int64_t>(bound, 0, dim)
                  : std::clamp<int64_t>(bound, -1, dim - 1);
}

Axis Between(int64_t start, int64_t end, int64_t step) {
  if (step > 0 ? end <= start : end >= start) return {0, 1, 0};
  const int64_t count = (end - start + (step > 0 ? -1 : 1)) / step + 1;
  // A step that is never taken may be too large to multiply by a stride.
  return {start, count > 1 ? step : 1, count};
}

absl::Status SelectRanges(DimSpan dims, int length,
                          const Slicer::Bounds& bounds, Selection& selection) {
  const auto [starts, ends, named, steps] = bounds;
  const int rank = static_cast<int>(dims.size());
  for (const int64_t dim : dims) {
    selection.axes.push_back(named ? Axis{0, 1, dim} : kUnknownAxis);
  }
  if (!named) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Shape axes, named->size() > 0
                                         ? DistinctAxes(*named, rank)
                                         : DistinctAxes(AllAxes(length), rank));
  for (int i = 0; i < length; ++i) {
    const int64_t dim = dims[axes[i]];
    const int64_t step = steps && steps->size() > 0 ? IntAt(*steps, i) : 1;
    if (step == 0) return ZeroStep();
    if (dim == kUnknownDim || !starts || !ends || !steps) {
      selection.axes[axes[i]] = kUnknownAxis;
    } else if (dim > 0) {
      selection.axes[axes[i]] = Between(
          std::max<int64_t>(ClampBound(IntAt(*starts, i), dim, step), 0),
          ClampBound(IntAt(*ends, i), dim, step), step);
    }
  }
  return absl::OkStatus();
}

absl::Status SelectBlock(DimSpan dims, int length, const Slicer::Bounds& bounds,
                         Selection& selection) {
  if (length != dims.size()) {
    return Invalid("a block of ", ShapeString(dims), " needs ", dims.size(),
                   " bounds, not ", length);
  }
  const Tensor* begins = bounds[0];
  const Tensor* sizes = bounds[1];
  for (int i = 0; i < length; ++i) {
    const int64_t dim = dims[i];
    const int64_t begin = begins ? IntAt(*begins, i) : 0;
    const int64_t size = sizes ? IntAt(*sizes, i) : -1;
    if (begin < 0 || size < -1 ||
        (dim != kUnknownDim && (begin > dim || size > dim - begin))) {
      return Invalid("a block of size ", size, " at ", begin,
                     " is outside axis ", i, " of ", ShapeString(dims));
    }
    const bool rest = size == -1 && begins && sizes && dim != kUnknownDim;
    selection.axes.push_back({begin, 1, rest ? dim - begin : size});
  }
  return absl::OkStatus();
}

absl::Status DescribeSlice(const Op& op, const StridedSliceAttrs& masks,
                           ShapeContext& c, int num_bounds) {
  const TensorInfo& x = c.input(0);
  Slicer::Bounds bounds;
  bounds.fill(Slicer::Absent());
  int64_t length = -1;
  for (int i = 0; i < num_bounds; ++i) {
    ASSIGN_OR_RETURN(const int own, ListLength(c.input(i + 1), "each bound"));
    if (own == 0 && i >= 2 && &op == &kSlice) continue;
    if (!MergeDims(length, own).ok()) {
      return Invalid("the bounds have lengths ", length, " and ", own);
    }
    length = std::max<int64_t>(length, own);
    bounds[i] = c.value(i + 1);
  }
  if (&op == &kBlock && length < 0) length = x.rank();
  c.output() = TensorInfo::Ranked(
      x.dtype, &op == &kSlice || &op == &kBlock ? x.rank() : -1);
  if (length < 0 || (!x.ranked && &op != &kBlock)) return absl::OkStatus();
  Selection selection;
  RETURN_IF_ERROR(
      Slicer(op, masks).Select(x.ranked ? x.dims : Shape(length, kUnknownDim),
                               static_cast<int>(length), bounds, selection));
  c.output() = TensorInfo::Of(x.dtype, selection.shape);
  return absl::OkStatus();
}

template <const Op& kOp>
absl::Status SliceRule(ShapeContext& c) {
  return DescribeSlice(kOp, {}, c, c.num_inputs() - 1);
}

absl::Status StridedSliceRule(ShapeContext& c) {
  return DescribeSlice(kStridedSlice, c.attrs<StridedSliceAttrs>(), c, 3);
}

absl::Status StridedUpdateRule(ShapeContext& c) {
  RETURN_IF_ERROR(
      DescribeSlice(kStridedUpdate, c.attrs<StridedSliceAttrs>(), c, 3));
  if (c.input(0).dtype != DType::kUnknown) {
    RETURN_IF_ERROR(ExpectDType(c.input(4), c.input(0).dtype, "the value"));
  }
  c.output() = c.input(0).Type();
  return absl::OkStatus();
}

}  // namespace

const Tensor* Slicer::Absent() {
  static const auto* const kAbsent = new Tensor;
  return kAbsent;
}

absl::Status Slicer::Select(DimSpan dims, int length, const Bounds& bounds,
                            Selection& selection) const {
  if (op_ != &kSlice && op_ != &kBlock) {
    return Subscript(dims, length, bounds, selection);
  }
  RETURN_IF_ERROR(op_ == &kSlice
                      ? SelectRanges(dims, length, bounds, selection)
                      : SelectBlock(dims, length, bounds, selection));
  for (const Axis& axis : selection.axes) selection.shape.push_back(axis.count);
  return absl::OkStatus();
}

absl::Status Slicer::Subscript(DimSpan dims, int length, const Bounds& bounds,
                               Selection& selection) const {
  const Tensor* begins = bounds[0];
  const Tensor* ends = bounds[1];
  const Tensor* steps = bounds[2];
  const uint64_t given = (uint64_t{1} << length) - 1;
  if (std::popcount(masks_.ellipsis_mask & given) > 1) {
    return Invalid("a slice may have only one ellipsis");
  }
  const int indexed =
      std::popcount(given & ~masks_.ellipsis_mask & ~masks_.new_axis_mask);
  if (indexed > dims.size()) {
    return Invalid(indexed, " subscripts are too many for ", ShapeString(dims));
  }
  const auto keep_whole = [&](size_t count) {
    for (const int64_t dim : dims.subspan(selection.axes.size(), count)) {
      selection.axes.push_back({0, 1, dim});
      selection.shape.push_back(dim);
    }
  };
  for (int i = 0; i < length; ++i) {
    const uint64_t bit = uint64_t{1} << i;
    if (masks_.ellipsis_mask & bit) {
      keep_whole(dims.size() - indexed);
      continue;
    }
    if (masks_.new_axis_mask & bit) {
      selection.shape.push_back(1);
      continue;
    }
    const int64_t dim = dims[selection.axes.size()];
    const int64_t step = steps ? IntAt(*steps, i) : 1;
    if (step == 0) return ZeroStep();
    if (masks_.shrink_mask & bit) {
      const int64_t index = begins ? IntAt(*begins, i) : 0;
      if (step < 0) return Invalid("a single index needs a positive step");
      if (dim != kUnknownDim && (index < -dim || index >= dim)) {
        return Invalid("index ", index, " is out of range for axis ",
                       selection.axes.size(), " of ", ShapeString(dims));
      }
      selection.axes.push_back(
          {index < 0 && dim > 0 ? index + dim : index, 1, 1});
      continue;
    }
    const bool from_edge = masks_.begin_mask & bit;
    const bool to_edge = masks_.end_mask & bit;
    Axis axis = kUnknownAxis;
    if (dim != kUnknownDim && steps && (from_edge || begins) &&
        (to_edge || ends)) {
      const int64_t first = step > 0 ? 0 : dim - 1;
      const int64_t past_last = step > 0 ? dim : -1;
      axis = Between(
          from_edge ? first : ClampBound(IntAt(*begins, i), dim, step),
          to_edge ? past_last : ClampBound(IntAt(*ends, i), dim, step), step);
    }
    selection.axes.push_back(axis);
    selection.shape.push_back(axis.count);
  }
  keep_whole(dims.size() - selection.axes.size());
  return absl::OkStatus();
}

// No bound is a shape input, so one that varies costs no new kernel.
const Op kSlice{.name = "Slice",
                .min_inputs = 3,
                .max_inputs = 5,
                .rule = SliceRule<kSlice>,
                .traits = Op::kMayView | Op::kMovesElements};
const Op kBlock{.name = "Block",
                .min_inputs = 3,
                .rule = SliceRule<kBlock>,
                .traits = Op::kMayView | Op::kMovesElements};
const OpWith<StridedSliceAttrs> kStridedSlice =
    With<StridedSliceAttrs>({.name = "StridedSlice",
                             .min_inputs = 4,
                             .rule = StridedSliceRule,
                             .traits = Op::kMayView | Op::kMovesElements});
const OpWith<StridedSliceAttrs> kStridedUpdate =
    With<StridedSliceAttrs>({.name = "StridedUpdate",
                             .min_inputs = 5,
                             .rule = StridedUpdateRule,
                             .traits = Op::kMovesElements});

}  // namespace sluice::ops
