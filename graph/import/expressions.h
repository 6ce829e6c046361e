// Shorthand for the nodes that many lowerings add.

#ifndef GRAPH_IMPORT_EXPRESSIONS_H_
#define GRAPH_IMPORT_EXPRESSIONS_H_

#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "graph/import/lowering_context.h"

namespace sluice {

// As the end of a range: all the rest.
inline constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();

// A number takes the dtype of the other operand.
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
inline Value operator+(Value a, double b) { return a + a.Like(b); }
inline Value operator-(Value a, double b) { return a - a.Like(b); }
inline Value operator*(Value a, double b) { return a * a.Like(b); }
inline Value operator/(Value a, double b) { return a / a.Like(b); }
inline Value operator-(double a, Value b) { return b.Like(a) - b; }

Value Unary(Operation operation, Value x);
Value Binary(Operation operation, Value a, Value b);
Value Select(Value condition, Value if_true, Value if_false);

// These add no node where x is known to be in that form already.
Value Cast(Value x, DType dtype);
// Unlike Cast, this never leaves a float16 the precision of float32.
Value RoundTo(Value x, DType dtype);
Value AsScalar(Value x);
Value AsVector(Value x);

// x, but the run fails with `message` and `shown` unless all of `condition`
// holds.
Value Checked(Value x, Value condition, absl::string_view message, Value shown);

// A bool scalar, for a rank that the model does not declare.
Value HasRank(Value x, int rank);
// Dimensions [start, end) of x, clamped as in Python.
Value ShapeOf(Value x, int64_t start = 0, int64_t end = kToEnd);
// One dimension, as a vector of one element.
Value DimAt(Value x, int64_t axis);
// An axis of x counted from the start, as a scalar.
Value AxisOf(Value x, int64_t axis);
// The axes of x from `first` on, as a vector. `first` may be negative.
Value AxesFrom(Value x, int64_t first);

Value Reshape(Value x, Value shape);
// 0 keeps the dimension of x at the same position.
Value Reshape(Value x, absl::Span<const int64_t> shape);
Value ExpandDims(Value x, absl::Span<const int64_t> axes);
Value Squeeze(Value x, absl::Span<const int64_t> axes);
Value Transpose(Value x, absl::Span<const int64_t> perm);
Value Concat(absl::Span<const Value> parts, int64_t axis = 0);
Value Slice(Value x, int64_t axis, int64_t start, int64_t end);
// x with `count`, a vector of one int64, more elements along an axis.
Value PadEnd(Value x, int64_t axis, Value count, double element);
// x[start:end] along an axis, with bounds that are vectors of one int64.
Value Slice(Value x, int64_t axis, Value start, Value end);
// The slices of x at `indices` along an axis. No index may be negative.
Value Gather(Value x, Value indices, int64_t axis = 0);
// x[index] along an axis, without that axis.
Value Pick(Value x, int64_t index, int64_t axis = 0);
// 0, 1, ... short of `count`, which has one element, in its dtype.
Value Iota(Value count);
Value Fill(Value shape, Value element);

// A vector in the shape that makes it broadcast along one axis of x.
Value AlongAxis(Value vector, Value x, int64_t axis);

// [n, c, space...] to [n, space..., c], and back. The rank may be -1.
Value ToChannelsLast(Value x, int rank);
Value ToChannelsFirst(Value x, int rank);

}  // namespace sluice

#endif  // GRAPH_IMPORT_EXPRESSIONS_H_
