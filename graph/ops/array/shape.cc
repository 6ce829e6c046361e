// The rules of the ops that describe tensors or view them in another shape.

#include <algorithm>
#include <optional>

#include "graph/attrs_box.h"
#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

// Describes an integer output with these elements, of which any may be unknown.
absl::Status Describe(DimsView values, const Shape& shape, DType dtype,
                      TensorInfo& output) {
  output = TensorInfo::Of(dtype, shape);
  if (dtype == DType::kUnknown) return absl::OkStatus();
  for (const Dim& value : values) {
    if (dtype == DType::kInt32 && Exceeds(value, INT32_MAX)) {
      return Invalid(value.ToString(), " does not fit int32");
    }
  }
  output = TensorInfo::OfIntegers(dtype, shape, {values.begin(), values.end()});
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
  return Describe(DimsView(x.dims).subspan(start, length), {length}, dtype,
                  c.output());
}

absl::Status SizeRule(ShapeContext& c) {
  const DType dtype = c.attrs<SizeAttrs>().dtype;
  RETURN_IF_ERROR(ExpectIndexDType(dtype));
  return Describe({c.input(0).count()}, {}, dtype, c.output());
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
  if (!c.input(0).is_constant() || !c.input(1).is_constant()) {
    return absl::OkStatus();
  }
  return Describe(both.dims, {both.rank()}, dtype, c.output());
}

// What the -1 of a Reshape stands for, beside the dimensions `others`. Among
// empty tensors, the dimensions that are not zero decide.
Dim FreeDim(Dims dims, Dims others) {
  const std::optional<bool> empty = IsEqual(ProductOf(others), 0, false);
  if (!empty.value_or(true)) {
    return FloorQuotient(ProductOf(dims), ProductOf(others));
  }
  for (Dim& dim : others) {
    const auto twin = std::ranges::find(dims, dim);
    if (dim.is_known() && twin != dims.end()) *twin = dim = 1;
  }
  for (Dims* side : {&dims, &others}) {
    for (Dim& dim : *side) {
      const std::optional<bool> zero = IsEqual(dim, 0, /*likely=*/false);
      if (!zero || (*zero && !empty)) return {};
      if (*zero) dim = 1;
    }
  }
  return FloorQuotient(ProductOf(dims), ProductOf(others));
}

absl::Status ReshapeRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  ASSIGN_OR_RETURN(const int rank, ListLength(c.input(1), "the shape"));
  c.output() = TensorInfo::Ranked(x.dtype, rank);
  const std::optional<Dims> wanted = c.input(1).Integers();
  if (!wanted) return absl::OkStatus();
  const auto mismatch = [&] {
    return Invalid("cannot reshape ", x.ToString(), " to ",
                   DimsString(*wanted));
  };
  const bool copy_zeros = c.attrs<ReshapeAttrs>().copy_zeros;
  Dims& dims = c.output().dims;
  int free_axis = -1;
  for (int i = 0; i < rank; ++i) {
    const Dim& given = (*wanted)[i];
    const std::optional<bool> negative = IsLess(given, 0, /*likely=*/false);
    if (!negative) continue;
    if (*negative) {
      if (free_axis >= 0 || Differ(given, -1)) return mismatch();
      free_axis = i;
      dims[i] = 1;
      continue;
    }
    const std::optional<bool> copies =
        copy_zeros && given != x.extent(i) ? IsEqual(given, 0, false) : false;
    if (!copies) continue;
    if (*copies && x.ranked && i >= x.rank()) return mismatch();
    dims[i] = *copies ? x.extent(i) : given;
  }
  if (free_axis >= 0)
    dims[free_axis] = x.ranked ? FreeDim(x.dims, dims) : Dim();
  return Differ(ProductOf(dims), x.count()) ? mismatch() : absl::OkStatus();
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
  c.output().dims = {ProductOf(DimsBefore(x.dims, axis)),
                     ProductOf(DimsFrom(x.dims, axis))};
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
  Dims kept;
  if (count == 0) {
    for (const Dim& dim : x.dims) {
      const std::optional<bool> unit = IsEqual(dim, 1, /*likely=*/false);
      if (!unit) return absl::OkStatus();
      if (!*unit) kept.push_back(dim);
    }
  } else {
    if (!c.value(1)) return absl::OkStatus();
    ASSIGN_OR_RETURN(Shape axes, IntsOf(*c.value(1)));
    for (int64_t& axis : axes) {
      ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, x.rank()));
      if (Differ(x.dims[axis], 1)) {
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
  const Dims wanted = DimsOf(c.attrs<ExpectShapeAttrs>().shape);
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
    if (x.rank() == 0 || Differ(x.extent(-1), to / from)) {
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
          .traits = kRearranges,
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

bool IsReshape(const Op& op) {
  return &op == &kReshape || &op == &kFlatten || &op == &kSqueeze ||
         &op == &kExpandDims || &op == &kExpectShape;
}

}  // namespace sluice::ops
