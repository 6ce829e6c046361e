#include "graph/import/onnx/expressions.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

Value WithInts(const Op& op, Value x, absl::Span<const int64_t> ints,
               Attrs attrs = {}) {
  return Binary(op, x, x.node().IntsLiteral(ints), std::move(attrs));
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

Value Unary(const Op& op, Value x, Attrs attrs) {
  return x.node().Add(op, {x}, std::move(attrs));
}

Value Binary(const Op& op, Value a, Value b, Attrs attrs) {
  return a.node().Add(op, {a, b}, std::move(attrs));
}

Value Select(Value condition, Value if_true, Value if_false) {
  return condition.node().Add(ops::kSelect, {condition, if_true, if_false});
}

Value Cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : Unary(ops::kCast, x, {{"dtype", dtype}});
}

Value RoundTo(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return Unary(ops::kCast, x, {{"dtype", dtype}, {"rounds", true}});
}

Value AsScalar(Value x) {
  return x.rank() == 0 ? x : WithInts(ops::kReshape, x, {});
}

Value AsVector(Value x) {
  return x.rank() == 1 ? x : WithInts(ops::kReshape, x, {-1});
}

Value Checked(Value x, Value condition, absl::string_view message,
              Value shown) {
  NodeContext& n = x.node();
  const Output check =
      Binary(ops::kAssert, condition, shown, {{"message", message}});
  return n.Wrap(n.builder().Add(ops::kIdentity, {x}, {}, {check.AsControl()}));
}

Value HasRank(Value x, int rank) {
  return Binary(ops::kEqual, Unary(ops::kRank, x), x.node().IntLiteral(rank));
}

Value ShapeOf(Value x, int64_t start, int64_t end) {
  Attrs attrs;
  if (start != 0) attrs.Set({"start", start});
  if (end != kToEnd) attrs.Set({"end", end});
  return Unary(ops::kShape, x, std::move(attrs));
}

Value Dim(Value x, int64_t axis) {
  if (!CheckAxis(x, axis)) return x;
  return ShapeOf(x, axis, axis == -1 ? kToEnd : axis + 1);
}

Value AxisOf(Value x, int64_t axis) {
  NodeContext& n = x.node();
  if (!CheckAxis(x, axis) || axis >= 0) return n.IntLiteral(axis);
  if (x.rank() >= 0) return n.IntLiteral(axis + x.rank());
  return Unary(ops::kRank, x) + n.IntLiteral(axis);
}

Value AxesFrom(Value x, int64_t first) {
  NodeContext& n = x.node();
  if (first < 0) return CheckAxis(x, first) ? n.IntsLiteral(Axes(first, 0)) : x;
  if (x.rank() >= 0) return n.IntsLiteral(Axes(first, x.rank()));
  return n.Add(ops::kRange,
               {n.IntLiteral(first), Unary(ops::kRank, x), n.IntLiteral(1)});
}

Value Reshape(Value x, Value shape) { return Binary(ops::kReshape, x, shape); }

Value Reshape(Value x, absl::Span<const int64_t> shape) {
  return WithInts(ops::kReshape, x, shape, {{"copy_zeros", true}});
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
  return parts.front().node().Add(
      ops::kConcat, Outputs(parts.begin(), parts.end()), {{"axis", axis}});
}

Value Slice(Value x, int64_t axis, int64_t start, int64_t end) {
  NodeContext& n = x.node();
  return Slice(x, axis, n.IntsLiteral({start}), n.IntsLiteral({end}));
}

Value Slice(Value x, int64_t axis, Value start, Value end) {
  NodeContext& n = x.node();
  return n.Add(ops::kSlice, {x, start, end, n.IntsLiteral({axis})});
}

Value PadEnd(Value x, int64_t axis, Value count, double element) {
  NodeContext& n = x.node();
  const Value pads = Reshape(Concat({n.IntsLiteral({0}), count}), {1, 2});
  return n.Add(ops::kPad, {x, pads, x.Like(element), n.IntsLiteral({axis})});
}

Value Pick(Value x, int64_t index, int64_t axis) {
  return Binary(ops::kGather, x, x.node().IntLiteral(index),
                {{"axis", axis}, {"negative", true}});
}

Value Iota(Value count) {
  return count.node().Add(ops::kRange,
                          {count.Like(0), AsScalar(count), count.Like(1)});
}

Value Fill(Value shape, Value element) {
  return Binary(ops::kFill, shape, element);
}

Value AlongAxis(Value vector, Value x, int64_t axis) {
  NodeContext& n = x.node();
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
  NodeContext& n = x.node();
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
  NodeContext& n = x.node();
  if (rank < 2) {
    const Value rolled =
        n.Add(ops::kRoll, {AxesFrom(x, 1), n.IntLiteral(1), n.IntLiteral(0)});
    return Binary(ops::kTranspose, x, Concat({n.IntsLiteral({0}), rolled}));
  }
  Shape perm = Axes(0, rank);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return Transpose(x, perm);
}

bool AppendInputOrInts(NodeContext& n, int i, absl::string_view attribute,
                       Outputs& inputs) {
  if (n.has_input(i)) {
    inputs.push_back(n.input(i));
  } else if (n.Has(attribute)) {
    inputs.push_back(n.IntsLiteral(n.Ints(attribute)));
  } else {
    return false;
  }
  return true;
}

}  // namespace sluice::onnx
