// The rules of the ops that describe tensors or view them in another shape.

#include <algorithm>
#include <limits>

#include "absl/strings/str_join.h"
#include "graph/attrs_box.h"
#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

// Describes an integer output with these elements, of which any may be unknown.
absl::Status Describe(DimSpan values, const Shape& shape, DType dtype,
                      TensorInfo& output) {
  output = TensorInfo::Of(dtype, shape);
  if (dtype == DType::kUnknown || std::ranges::count(values, kUnknownDim) > 0) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(dtype, shape));
  for (int i = 0; i < values.size(); ++i) {
    if (dtype == DType::kInt64) {
      tensor.mutable_data<int64_t>()[i] = values[i];
    } else if (values[i] <= std::numeric_limits<int32_t>::max()) {
      tensor.mutable_data<int32_t>()[i] = static_cast<int32_t>(values[i]);
    } else {
      return Invalid(values[i], " does not fit int32");
    }
  }
  output = TensorInfo::Constant(tensor);
  return absl::OkStatus();
}

absl::Status ShapeOfRule(ShapeContext& c) {
  const auto& attrs = c.attrs<ShapeAttrs>();
  const DType dtype = attrs.dtype;
  RETURN_IF_ERROR(ExpectIndexDType(dtype));
  const TensorInfo& x = c.input(0);
  c.output() = TensorInfo::Ranked(dtype, 1);
  if (!x.ranked) return absl::OkStatus();
  const auto bound = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + x.rank() : at, 0, x.rank());
  };
  const int64_t start = bound(attrs.start);
  const int64_t length =
      std::max<int64_t>(bound(attrs.end.value_or(x.rank())) - start, 0);
  return Describe(DimSpan(x.dims).subspan(start, length), {length}, dtype,
                  c.output());
}

absl::Status SizeRule(ShapeContext& c) {
  const DType dtype = c.attrs<SizeAttrs>().dtype;
  RETURN_IF_ERROR(ExpectIndexDType(dtype));
  return Describe({c.input(0).size()}, {}, dtype, c.output());
}

absl::Status RankRule(ShapeContext& c) {
  const DType dtype = c.attrs<SizeAttrs>().dtype;
  RETURN_IF_ERROR(ExpectIndexDType(dtype));
  return Describe({c.input(0).rank()}, {}, dtype, c.output());
}

absl::Status BroadcastShapesRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  if (dtype != DType::kUnknown) {
    RETURN_IF_ERROR(ExpectIndexDType(dtype));
  }
  ASSIGN_OR_RETURN(const TensorInfo a, ShapedBy(c.input(0), dtype));
  ASSIGN_OR_RETURN(const TensorInfo b, ShapedBy(c.input(1), dtype));
  ASSIGN_OR_RETURN(const TensorInfo both, Broadcast(a, b));
  c.output() = TensorInfo::Of(dtype, {both.rank()});
  if (!c.value(0) || !c.value(1)) return absl::OkStatus();
  return Describe(both.dims, {both.rank()}, dtype, c.output());
}

absl::Status ReshapeRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  ASSIGN_OR_RETURN(const int rank, ListLength(c.input(1), "the shape"));
  c.output() = TensorInfo::Ranked(x.dtype, rank);
  if (!c.value(1)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Shape wanted, IntsOf(*c.value(1)));
  const auto mismatch = [&] {
    return Invalid("cannot reshape ", x.ToString(), " to [",
                   absl::StrJoin(wanted, ","), "]");
  };
  const bool copy_zeros = c.attrs<ReshapeAttrs>().copy_zeros;
  Shape& dims = c.output().dims;
  int free_axis = -1;
  int64_t others = 1;
  for (int i = 0; i < rank; ++i) {
    dims[i] = wanted[i];
    if (wanted[i] == -1 && free_axis < 0) {
      free_axis = i;
      continue;
    }
    if (wanted[i] < 0) return mismatch();
    if (wanted[i] == 0 && copy_zeros) {
      if (x.ranked && i >= x.rank()) return mismatch();
      dims[i] = x.dim(i);
    }
    others = DimProduct(others, dims[i]);
  }
  const int64_t size = x.size();
  if (size < 0 || others == kUnknownDim) return absl::OkStatus();
  if (free_axis >= 0) {
    // Among empty tensors, the dimensions that are not zero decide.
    const auto extent = [](Shape shape) {
      std::ranges::replace(shape, 0, 1);
      std::ranges::replace(shape, kUnknownDim, 1);
      return DimProduct(shape);
    };
    dims[free_axis] =
        others > 0 ? size / others : extent(x.dims) / extent(dims);
  }
  return DimProduct(dims) == size ? absl::OkStatus() : mismatch();
}

absl::Status FlattenRule(ShapeContext& c) {
  const auto& attrs = c.attrs<FlattenAttrs>();
  const TensorInfo& x = c.input(0);
  c.output() = TensorInfo::Ranked(x.dtype, 2);
  if (!x.ranked) return absl::OkStatus();
  int axis = x.rank();
  if (attrs.axis != axis) {
    ASSIGN_OR_RETURN(axis, NormalizeAxis(attrs.axis, x.rank()));
  }
  c.output().dims = {DimProduct(DimsBefore(x.dims, axis)),
                     DimProduct(DimsFrom(x.dims, axis))};
  return absl::OkStatus();
}

absl::Status SqueezeRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  int count = 0;
  if (c.num_inputs() > 1) {
    ASSIGN_OR_RETURN(count, ListLength(c.input(1), "the axes"));
  }
  c.output() = TensorInfo::Unranked(x.dtype);
  if (!x.ranked || count < 0) return absl::OkStatus();
  Shape kept;
  if (count == 0) {
    if (x.size() < 0) return absl::OkStatus();
    std::ranges::remove_copy(x.dims, std::back_inserter(kept), 1);
  } else {
    if (!c.value(1)) return absl::OkStatus();
    ASSIGN_OR_RETURN(Shape axes, IntsOf(*c.value(1)));
    for (int64_t& axis : axes) {
      ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, x.rank()));
      if (x.dims[axis] != 1 && x.dims[axis] != kUnknownDim) {
        return Invalid("cannot squeeze axis ", axis, " of ", x.ToString());
      }
    }
    for (int i = 0; i < x.rank(); ++i) {
      if (std::ranges::count(axes, i) == 0) kept.push_back(x.dims[i]);
    }
  }
  c.output() = TensorInfo::Of(x.dtype, kept);
  return absl::OkStatus();
}

absl::Status ExpandDimsRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  ASSIGN_OR_RETURN(const int count, ListLength(c.input(1), "the axes"));
  const int rank = x.ranked && count >= 0 ? x.rank() + count : -1;
  c.output() = TensorInfo::Ranked(x.dtype, rank);
  if (rank < 0 || !c.value(1)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Shape axes, DistinctAxes(*c.value(1), rank));
  for (int i = 0, next = 0; i < rank; ++i) {
    c.output().dims[i] = std::ranges::count(axes, i) > 0 ? 1 : x.dims[next++];
  }
  return absl::OkStatus();
}

absl::Status ExpectShapeRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const Shape& wanted = c.attrs<ExpectShapeAttrs>().shape;
  c.output() = TensorInfo::Of(x.dtype, wanted);
  if (!x.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      c.output().dims,
      MergeShapes(x.dims, wanted, "the shape and the expected one"));
  return absl::OkStatus();
}

absl::Status BitcastRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const DType dtype = c.attrs<BitcastAttrs>().dtype;
  c.output() = TensorInfo::Unranked(dtype);
  if (x.dtype == DType::kUnknown) return absl::OkStatus();
  // Most bytes are no valid bool.
  if (!IsPlain(x.dtype) || !IsPlain(dtype) || dtype == DType::kBool) {
    return Invalid("cannot read the bytes of ", NameOf(x.dtype), " as ",
                   NameOf(dtype));
  }
  if (!x.ranked) return absl::OkStatus();
  const int64_t from = DTypeSize(x.dtype);
  const int64_t to = DTypeSize(dtype);
  c.output() = x.As(dtype);
  if (from > to) c.output().dims.push_back(from / to);
  if (from < to) {
    if (x.rank() == 0 || !MergeDims(x.dim(-1), to / from).ok()) {
      return Invalid("the last dimension of ", x.ToString(), " must be ",
                     to / from, " to make a ", NameOf(dtype));
    }
    c.output().dims.pop_back();
  }
  return absl::OkStatus();
}

constexpr Op View(const char* name, int min_inputs, int max_inputs,
                  ShapeRule rule) {
  return {.name = name,
          .min_inputs = min_inputs,
          .max_inputs = max_inputs,
          .rule = rule,
          .traits = Op::kTotal | Op::kMayView | Op::kMovesElements,
          .shape_inputs = max_inputs > 1 ? InputMask(1) : 0};
}

}  // namespace

const OpWith<ShapeAttrs> kShape = With<ShapeAttrs>(
    {.name = "Shape", .rule = ShapeOfRule, .traits = Op::kTotal});
const OpWith<SizeAttrs> kSize =
    With<SizeAttrs>({.name = "Size", .rule = SizeRule, .traits = Op::kTotal});
const OpWith<SizeAttrs> kRank =
    With<SizeAttrs>({.name = "Rank", .rule = RankRule, .traits = Op::kTotal});
const Op kBroadcastShapes{.name = "BroadcastShapes",
                          .min_inputs = 2,
                          .rule = BroadcastShapesRule,
                          .traits = Op::kTotal,
                          .shape_inputs = InputMask(0, 1)};
const OpWith<ReshapeAttrs> kReshape =
    With<ReshapeAttrs>(View("Reshape", 2, 2, ReshapeRule));
const OpWith<FlattenAttrs> kFlatten =
    With<FlattenAttrs>(View("Flatten", 1, 1, FlattenRule));
const Op kSqueeze = View("Squeeze", 1, 2, SqueezeRule);
const Op kExpandDims = View("ExpandDims", 2, 2, ExpandDimsRule);
const OpWith<ExpectShapeAttrs> kExpectShape =
    With<ExpectShapeAttrs>(View("ExpectShape", 1, 1, ExpectShapeRule));
const OpWith<BitcastAttrs> kBitcast = With<BitcastAttrs>(
    {.name = "Bitcast", .rule = BitcastRule, .traits = Op::kTotal});

}  // namespace sluice::ops
