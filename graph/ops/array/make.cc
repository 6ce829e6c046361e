// The rules of the ops that make tensors from a few values.

#include <cmath>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"

namespace sluice::ops {
namespace {

absl::Status FillRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectOneElement(c.input(1), "the value"));
  ASSIGN_OR_RETURN(c.output(), ShapedBy(c.input(0), c.input(1).dtype));
  return absl::OkStatus();
}

// Of a Range that counts up from one size to another.
Dim CountingLength(const ShapeContext& c) {
  const auto bound = [&](int i) {
    return c.input(i).Integers().value_or(Dims(1)).front();
  };
  if (!IsPositive(bound(2))) return {};
  return MaxOf(FloorQuotient(bound(1) - bound(0) - 1, bound(2)) + 1, 0);
}

absl::Status RangeRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 3));
  if (dtype != DType::kUnknown && !IsInteger(dtype) && !IsFloat(dtype)) {
    return Invalid("cannot count in ", NameOf(dtype));
  }
  for (int i = 0; i < 3; ++i) {
    RETURN_IF_ERROR(ExpectOneElement(c.input(i), "each bound"));
  }
  c.output() = TensorInfo::Ranked(dtype, 1);
  if (!c.value(0) || !c.value(1) || !c.value(2)) {
    c.output().dims[0] = CountingLength(c);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(c.output().dims[0],
                   RangeLength(*c.value(0), *c.value(1), *c.value(2),
                               c.attrs<RangeAttrs>().strict));
  return absl::OkStatus();
}

absl::Status BroadcastToRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  ASSIGN_OR_RETURN(const TensorInfo target, ShapedBy(c.input(1), x.dtype));
  if (c.attrs<BroadcastToAttrs>().two_way) {
    ASSIGN_OR_RETURN(c.output(), Broadcast(x, target));
    return absl::OkStatus();
  }
  c.output() = target;
  if (!x.ranked || !target.ranked) return absl::OkStatus();
  bool fits = x.rank() <= target.rank();
  for (int axis = -x.rank(); fits && axis < 0; ++axis) {
    const Dim own = x.extent(axis);
    Dim& wanted = c.output().dims[target.rank() + axis];
    fits = own == 1 || !Differ(own, wanted) || !Differ(own, 1);
    if (own.number() > 1) wanted = own;
  }
  if (fits) return absl::OkStatus();
  return Invalid("cannot broadcast ", x.ToString(), " to ",
                 DimsString(target.dims));
}

absl::Status TileRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  ASSIGN_OR_RETURN(c.output(), ShapedBy(c.input(1), x.dtype));
  if (!c.output().ranked) c.output() = TensorInfo::Ranked(x.dtype, x.rank());
  if (!c.output().ranked) return absl::OkStatus();
  RETURN_IF_ERROR(ExpectRank(x, c.output().rank(), "the tensor to repeat"));
  for (int i = 0; i < c.output().rank(); ++i) {
    c.output().dims[i] = c.output().dims[i] * x.extent(i);
  }
  return absl::OkStatus();
}

absl::Status OneHotRule(ShapeContext& c) {
  const TensorInfo& indices = c.input(0);
  RETURN_IF_ERROR(ExpectInteger(indices, "the indices"));
  ASSIGN_OR_RETURN(const Dim depth, SizeIn(c.input(1), "the depth"));
  RETURN_IF_ERROR(ExpectOneElement(c.input(2), "the on value"));
  RETURN_IF_ERROR(ExpectOneElement(c.input(3), "the off value"));
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 2, 4));
  c.output() = indices.As(dtype);
  if (!indices.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.attrs<OneHotAttrs>().axis,
                                                 indices.rank() + 1));
  c.output().dims.insert(c.output().dims.begin() + axis, depth);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> RangeLength(const Tensor& start, const Tensor& limit,
                                    const Tensor& delta, bool strict) {
  const double step = DoubleAt(delta, 0);
  if (step == 0) return Invalid("the step of a range must not be 0");
  double length;
  if (IsInteger(start.dtype())) {
    const __int128 span = __int128{IntAt(limit, 0)} - IntAt(start, 0);
    const int64_t stride = IntAt(delta, 0);
    __int128 steps = span / stride;
    if (span % stride != 0) steps += (span < 0) == (stride < 0) ? 1 : -1;
    length = static_cast<double>(steps);
  } else if (start.dtype() == DType::kFloat64) {
    length = (DoubleAt(limit, 0) - DoubleAt(start, 0)) / step;
  } else {
    length = static_cast<float>(DoubleAt(limit, 0) - DoubleAt(start, 0)) /
             static_cast<float>(step);
  }
  if (length < 0 && strict) {
    return Invalid("a step of ", step, " does not lead from ",
                   DoubleAt(start, 0), " to ", DoubleAt(limit, 0));
  }
  if (!(length <= kMaxTensorBytes)) {
    return Invalid("a range of ", length, " elements is beyond the limit");
  }
  return length < 0 ? 0 : static_cast<int64_t>(std::ceil(length));
}

const Op kFill{.name = "Fill",
               .min_inputs = 2,
               .rule = FillRule,
               .traits = Op::kTotal | Op::kMovesElements | Op::kChecksDims,
               .shape_inputs = InputMask(0)};
const OpWith<RangeAttrs> kRange =
    With<RangeAttrs>({.name = "Range",
                      .min_inputs = 3,
                      .rule = RangeRule,
                      .traits = Op::kWidensFloat16});
const OpWith<BroadcastToAttrs> kBroadcastTo =
    With<BroadcastToAttrs>({.name = "BroadcastTo",
                            .min_inputs = 2,
                            .rule = BroadcastToRule,
                            .traits = kRearranges,
                            .shape_inputs = InputMask(1)});
const Op kTile{.name = "Tile",
               .min_inputs = 2,
               .rule = TileRule,
               .traits = kRearranges,
               .shape_inputs = InputMask(1)};
const OpWith<OneHotAttrs> kOneHot =
    With<OneHotAttrs>({.name = "OneHot",
                       .min_inputs = 4,
                       .rule = OneHotRule,
                       .traits = Op::kTotal | Op::kMovesElements,
                       .shape_inputs = InputMask(1)});
}  // namespace sluice::ops
