#include "graph/import/expressions.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/math/elementwise.h"

namespace sluice {
namespace {

Value WithInts(Operation operation, Value x, absl::Span<const int64_t> ints) {
  return Binary(std::move(operation), x, x.node().IntsLiteral(ints));
}

Shape Axes(int64_t first, int64_t end) {
  Shape axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// Checks an axis as far as the rank of x is known.
bool CheckAxis(Value x, int64_t axis) {
  const absl::Status status =
      NormalizeAxis(axis, x.rank() < 0 ? kMaxRank : x.rank()).status();
  x.node().Note(status);
  return status.ok();
}

}  // namespace

Value operator+(Value a, Value b) { return Binary(ops::kAdd, a, b); }
Value operator-(Value a, Value b) { return Binary(ops::kSub, a, b); }
Value operator*(Value a, Value b) { return Binary(ops::kMul, a, b); }
Value operator/(Value a, Value b) { return Binary(ops::kDiv, a, b); }

Value Unary(Operation operation, Value x) {
  return x.node().Add(std::move(operation), {x});
}

Value Binary(Operation operation, Value a, Value b) {
  return a.node().Add(std::move(operation), {a, b});
}

Value Select(Value condition, Value if_true, Value if_false) {
  return condition.node().Add(ops::kSelect, {condition, if_true, if_false});
}

Value Cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : Unary(ops::kCast({.dtype = dtype}), x);
}

Value RoundTo(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return Unary(ops::kCast({.dtype = dtype, .rounds = true}), x);
}

Value AsScalar(Value x) {
  return x.rank() == 0 ? x : WithInts(ops::kReshape, x, {});
}

Value AsVector(Value x) {
  return x.rank() == 1 ? x : WithInts(ops::kReshape, x, {-1});
}

Value Checked(Value x, Value condition, absl::string_view message,
              Value shown) {
  LoweringContext& n = x.node();
  const Output check = Binary(ops::kAssert({.message = absl::StrCat(message)}),
                              condition, shown);
  return n.Add(ops::kIdentity, {x}, {check.AsControl()});
}

Value HasRank(Value x, int rank) {
  return Binary(ops::kEqual, Unary(ops::kRank, x), x.node().IntLiteral(rank));
}

Value ShapeOf(Value x, int64_t start, int64_t end) {
  ops::ShapeAttrs attrs = {.start = start};
  if (end != kToEnd) attrs.end = end;
  return Unary(ops::kShape(attrs), x);
}

Value DimAt(Value x, int64_t axis) {
  if (!CheckAxis(x, axis)) return x;
  return ShapeOf(x, axis, axis == -1 ? kToEnd : axis + 1);
}

Value AxisOf(Value x, int64_t axis) {
  LoweringContext& n = x.node();
  if (!CheckAxis(x, axis) || axis >= 0) return n.IntLiteral(axis);
  if (x.rank() >= 0) return n.IntLiteral(axis + x.rank());
  return Unary(ops::kRank, x) + n.IntLiteral(axis);
}

Value AxesFrom(Value x, int64_t first) {
  LoweringContext& n = x.node();
  if (first < 0) return CheckAxis(x, first) ? n.IntsLiteral(Axes(first, 0)) : x;
  if (x.rank() >= 0) return n.IntsLiteral(Axes(first, x.rank()));
  return n.Add(ops::kRange,
               {n.IntLiteral(first), Unary(ops::kRank, x), n.IntLiteral(1)});
}

Value Reshape(Value x, Value shape) { return Binary(ops::kReshape, x, shape); }

Value Reshape(Value x, absl::Span<const int64_t> shape) {
  return WithInts(ops::kReshape({.copy_zeros = true}), x, shape);
}

Value ExpandDims(Value x, absl::Span<const int64_t> axes) {
  return WithInts(ops::kExpandDims, x, axes);
}

Value Squeeze(Value x, absl::Span<const int64_t> axes) {
  return WithInts(ops::kSqueeze, x, axes);
}

Value Transpose(Value x, absl::Span<const int64_t> perm) {
  return WithInts(ops::kTranspose, x, perm);
}

Value Concat(absl::Span<const Value> parts, int64_t axis) {
  return parts.front().node().Add(ops::kConcat({.axis = axis}),
                                  Outputs(parts.begin(), parts.end()));
}

Value Slice(Value x, int64_t axis, int64_t start, int64_t end) {
  LoweringContext& n = x.node();
  return Slice(x, axis, n.IntsLiteral({start}), n.IntsLiteral({end}));
}

Value Slice(Value x, int64_t axis, Value start, Value end) {
  LoweringContext& n = x.node();
  return n.Add(ops::kSlice, {x, start, end, n.IntsLiteral({axis})});
}

Value PadEnd(Value x, int64_t axis, Value count, double element) {
  LoweringContext& n = x.node();
  const Value pads = Reshape(Concat({n.IntsLiteral({0}), count}), {1, 2});
  return n.Add(ops::kPad, {x, pads, x.Like(element), n.IntsLiteral({axis})});
}

Value Gather(Value x, Value indices, int64_t axis) {
  return Binary(ops::kGather({.axis = axis}), x, indices);
}

Value Pick(Value x, int64_t index, int64_t axis) {
  return Binary(ops::kGather({.axis = axis, .negative = true}), x,
                x.node().IntLiteral(index));
}

Value Iota(Value count) {
  return count.node().Add(ops::kRange,
                          {count.Like(0), AsScalar(count), count.Like(1)});
}

Value Fill(Value shape, Value element) {
  return Binary(ops::kFill, shape, element);
}

Value AlongAxis(Value vector, Value x, int64_t axis) {
  LoweringContext& n = x.node();
  if (!CheckAxis(x, axis)) return vector;
  if (axis < 0 || x.rank() >= 0) {
    Shape shape(axis < 0 ? -axis : x.rank() - axis, 1);
    shape.front() = -1;
    return Reshape(vector, shape);
  }
  const Value chosen = Binary(ops::kEqual, AxesFrom(x, 0), n.IntLiteral(axis));
  return Reshape(vector, Select(chosen, n.IntLiteral(-1), n.IntLiteral(1)));
}

Value ToChannelsLast(Value x, int rank) {
  LoweringContext& n = x.node();
  if (rank < 2) {
    return Binary(
        ops::kTranspose, x,
        Concat({n.IntsLiteral({0}), AxesFrom(x, 2), n.IntsLiteral({1})}));
  }
  Shape perm = Axes(0, rank);
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return Transpose(x, perm);
}

Value ToChannelsFirst(Value x, int rank) {
  LoweringContext& n = x.node();
  if (rank < 2) {
    const Value rolled =
        n.Add(ops::kRoll, {AxesFrom(x, 1), n.IntLiteral(1), n.IntLiteral(0)});
    return Binary(ops::kTranspose, x, Concat({n.IntsLiteral({0}), rolled}));
  }
  Shape perm = Axes(0, rank);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return Transpose(x, perm);
}

}  // namespace sluice
