#include "graph/ops/array/slicer.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "graph/attrs_box.h"
#include "graph/ops/array/array.h"

namespace sluice::ops {
namespace {

using Axis = Selection::Axis;

Axis UnknownAxis() { return {0, 1, Dim()}; }

absl::Status ZeroStep() { return Invalid("the step of a slice must not be 0"); }

// A bound counted from the front, within the positions that `step` can reach.
Dim ClampBound(const Dim& bound, const Dim& dim, int64_t step) {
  const std::optional<bool> from_end = IsLess(bound, 0, /*likely=*/false);
  if (!from_end) return {};
  const int first = step > 0 ? 0 : -1;
  // Files write the least integer for "to the front", and the sum must not
  // saturate.
  return *from_end ? MaxOf(MaxOf(bound, INT64_MIN / 2) + dim, first)
                   : MinOf(bound, dim + first);
}

Axis Between(const Dim& start, const Dim& end, int64_t step) {
  const Dim span = MaxOf(step > 0 ? end - start : start - end, 0);
  const Dim count =
      FloorQuotient(span - 1, step > 0 ? Dim(step) : 0 - Dim::Integer(step)) +
      1;
  if (count == 0) return {0, 1, 0};
  // A step that is never taken may be too large to multiply by a stride.
  return {start, count == 1 ? 1 : step, count};
}

absl::Status SelectRanges(DimsView dims, int length,
                          const Slicer::Bounds& bounds, Selection& selection) {
  const auto& [starts, ends, named, steps] = bounds;
  const int rank = static_cast<int>(dims.size());
  const bool known = !named.given() || named.value() != nullptr;
  for (const Dim& dim : dims) {
    selection.axes.push_back(known ? Axis{0, 1, dim} : UnknownAxis());
  }
  if (!known) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Shape axes, named.given()
                                         ? DistinctAxes(*named.value(), rank)
                                         : DistinctAxes(AllAxes(length), rank));
  for (int i = 0; i < length; ++i) {
    const Dim& dim = dims[axes[i]];
    const Dim step = steps.given() ? steps[i] : 1;
    if (step == 0) return ZeroStep();
    if (!step.is_number()) {
      selection.axes[axes[i]] = UnknownAxis();
      continue;
    }
    // Going down, a start before the front is the first element, if any.
    const Dim start = ClampBound(starts[i], dim, step.number());
    selection.axes[axes[i]] =
        Between(step.number() > 0 ? start : MinOf(MaxOf(start, 0), dim - 1),
                ClampBound(ends[i], dim, step.number()), step.number());
  }
  return absl::OkStatus();
}

absl::Status SelectBlock(DimsView dims, int length,
                         const Slicer::Bounds& bounds, Selection& selection) {
  if (length != dims.size()) {
    return Invalid("a block of ", DimsString(dims), " needs ", dims.size(),
                   " bounds, not ", length);
  }
  for (int i = 0; i < length; ++i) {
    const Dim begin = bounds[0][i];
    const Dim size = bounds[1][i];
    if (Exceeds(0, begin) || Exceeds(-1, size) || Exceeds(begin, dims[i]) ||
        Exceeds(size, dims[i] - (begin.is_known() ? begin : 0))) {
      return Invalid("a block of size ", size.ToString(), " at ",
                     begin.ToString(), " is outside axis ", i, " of ",
                     DimsString(dims));
    }
    const std::optional<bool> rest = IsLess(size, 0, /*likely=*/false);
    selection.axes.push_back({begin, 1,
                              !rest   ? Dim()
                              : *rest ? dims[i] - begin
                                      : size});
  }
  return absl::OkStatus();
}

absl::Status DescribeSlice(const Op& op, const StridedSliceAttrs& masks,
                           ShapeContext& c, int num_bounds) {
  const TensorInfo& x = c.input(0);
  Slicer::Bounds bounds;
  int64_t length = -1;
  for (int i = 0; i < num_bounds; ++i) {
    ASSIGN_OR_RETURN(const int own, ListLength(c.input(i + 1), "each bound"));
    if (own == 0 && i >= 2 && &op == &kSlice) continue;
    if (!MergeDims(length, own).ok()) {
      return Invalid("the bounds have lengths ", length, " and ", own);
    }
    length = std::max<int64_t>(length, own);
    bounds[i] = Slicer::Bound(c.input(i + 1));
  }
  if (&op == &kBlock && length < 0) length = x.rank();
  c.output() = TensorInfo::Ranked(
      x.dtype, &op == &kSlice || &op == &kBlock ? x.rank() : -1);
  if (length < 0 || (!x.ranked && &op != &kBlock)) return absl::OkStatus();
  Selection selection;
  RETURN_IF_ERROR(Slicer(op, masks).Select(x.ranked ? x.dims : Dims(length),
                                           static_cast<int>(length), bounds,
                                           selection));
  c.output() = TensorInfo::Of(x.dtype, selection.dims);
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

absl::Status Slicer::Select(DimsView dims, int length, const Bounds& bounds,
                            Selection& selection) const {
  if (op_ != &kSlice && op_ != &kBlock) {
    return Subscript(dims, length, bounds, selection);
  }
  RETURN_IF_ERROR(op_ == &kSlice
                      ? SelectRanges(dims, length, bounds, selection)
                      : SelectBlock(dims, length, bounds, selection));
  for (const Axis& axis : selection.axes) selection.dims.push_back(axis.count);
  return absl::OkStatus();
}

absl::Status Slicer::Subscript(DimsView dims, int length, const Bounds& bounds,
                               Selection& selection) const {
  const auto& [begins, ends, steps, unused] = bounds;
  const uint64_t given = (uint64_t{1} << length) - 1;
  if (std::popcount(masks_.ellipsis_mask & given) > 1) {
    return Invalid("a slice may have only one ellipsis");
  }
  const int indexed =
      std::popcount(given & ~masks_.ellipsis_mask & ~masks_.new_axis_mask);
  if (indexed > dims.size()) {
    return Invalid(indexed, " subscripts are too many for ", DimsString(dims));
  }
  const auto keep_whole = [&](size_t count) {
    for (const Dim& dim : dims.subspan(selection.axes.size(), count)) {
      selection.axes.push_back({0, 1, dim});
      selection.dims.push_back(dim);
    }
  };
  for (int i = 0; i < length; ++i) {
    const uint64_t bit = uint64_t{1} << i;
    if (masks_.ellipsis_mask & bit) {
      keep_whole(dims.size() - indexed);
      continue;
    }
    if (masks_.new_axis_mask & bit) {
      selection.dims.push_back(1);
      continue;
    }
    const Dim& dim = dims[selection.axes.size()];
    const Dim stride = steps[i];
    const int64_t step = stride.is_number() ? stride.number() : 1;
    if (step == 0) return ZeroStep();
    if (masks_.shrink_mask & bit) {
      const Dim index = begins[i];
      if (step < 0) return Invalid("a single index needs a positive step");
      if (Exceeds(0 - dim, index) || Exceeds(index + 1, dim) || dim == 0) {
        return Invalid("index ", index.ToString(), " is out of range for axis ",
                       selection.axes.size(), " of ", DimsString(dims));
      }
      selection.axes.push_back(
          {index.number() < 0 ? index + dim : index, 1, 1});
      continue;
    }
    const Dim first = step > 0 ? 0 : dim - 1;
    const Dim past_last = step > 0 ? dim : Dim::Integer(-1);
    const Axis axis =
        !stride.is_number()
            ? UnknownAxis()
            : Between(masks_.begin_mask & bit
                          ? first
                          : ClampBound(begins[i], dim, step),
                      masks_.end_mask & bit ? past_last
                                            : ClampBound(ends[i], dim, step),
                      step);
    selection.axes.push_back(axis);
    selection.dims.push_back(axis.count);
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
