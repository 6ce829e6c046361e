#include "graph/import/onnx/ops/linalg/key_mask.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "graph/import/expressions.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

Value WithinBounds(const Attention& attention, Value vector) {
  LoweringContext& n = vector.node();
  const Value batch = DimAt(attention.keys(), 0);
  const Value size = DimAt(vector, 0);
  const Value has_starts = Binary(ops::kEqual, size, batch * 2);
  const Value has_offsets = Binary(ops::kEqual, size, batch * 3 + 2);
  // This fails for a vector of any other size.
  const Value bounds = Reshape(
      vector,
      Select(Binary(ops::kLogicalOr, has_starts, has_offsets), size, batch));
  const Value ends = Slice(bounds, 0, n.IntsLiteral({0}), batch);
  const Value starts =
      Select(has_starts, Slice(bounds, 0, size - batch, size), bounds.Like(0));
  const Value positions = attention.KeyPositions();
  return Binary(ops::kLogicalAnd, Binary(ops::kLess, positions, PerEntry(ends)),
                Binary(ops::kGreaterEqual, positions, PerEntry(starts)));
}

// A lone column would lower all scores alike, and so only round them.
Value Marked(const Attention& attention, Value marks) {
  const Value one = marks.node().IntsLiteral({1});
  const Value is_lone =
      Binary(ops::kLogicalAnd, Binary(ops::kEqual, DimAt(marks, -1), one),
             Binary(ops::kNotEqual, DimAt(attention.keys(), 2), one));
  return Binary(ops::kGreater, marks,
                Select(is_lone, marks.Like(INT32_MIN), marks.Like(0)));
}

// Rows [first, end) and the columns before `width`.
Value Corner(Value marks, Value first, Value end, Value width) {
  return Slice(Slice(marks, 2, first, end), 3, marks.node().IntsLiteral({0}),
               width);
}

Value PastLength(const Attention& attention) {
  return DimAt(attention.keys(), 2) - DimAt(attention.queries(), 2);
}

// Reads the mask both as bounds and as marks, in shapes that suit any rank, and
// keeps the reading that applies.
Value OfAnyRank(const Attention& attention, Value mask) {
  LoweringContext& n = mask.node();
  const Value zero = n.IntsLiteral({0});
  const Value one = n.IntsLiteral({1});
  const Value all = n.IntsLiteral({kToEnd});
  const Value is_vector = HasRank(mask, 1);
  const Value is_square = HasRank(mask, 4);

  const Value batch = DimAt(attention.keys(), 0);
  const Value vector = Slice(PadEnd(AsVector(mask), 0, batch, 0), 0, zero,
                             Select(is_vector, DimAt(mask, 0), batch));

  const Value rows = Slice(Concat({one, one, ShapeOf(mask, 1)}), 0, -2, -1);
  const Value marks =
      Reshape(mask, Concat({Select(is_vector, one, DimAt(mask, 0)), one, rows,
                            DimAt(mask, -1)}));
  const Value end = Select(is_square, DimAt(attention.keys(), 2), all);
  const Value used =
      Corner(marks, Select(is_square, PastLength(attention), zero), end,
             Select(is_vector, one, end));
  return Select(is_vector, WithinBounds(attention, vector),
                Marked(attention, used));
}

// As bools that broadcast against the scores.
Value CountingKeys(const Attention& attention, Value mask) {
  const Value keys = DimAt(attention.keys(), 2);
  switch (mask.rank()) {
    case -1:
      return OfAnyRank(attention, mask);
    case 1:
      return WithinBounds(attention, mask);
    case 2:
      return ExpandDims(Marked(attention, mask), {1, 2});
    case 3:
      return ExpandDims(Marked(attention, mask), {1});
    case 4:
      return Marked(attention, Corner(mask, PastLength(attention), keys, keys));
    default:
      mask.node().Note(Invalid("the mask must have rank 1 to 4, not ",
                               mask.info().ToString()));
      return mask;
  }
}

// The last query sees all keys, even if they outnumber the queries.
Value EarlierKeys(const Attention& attention) {
  const Value steps = DimAt(attention.queries(), 2);
  const Value is_last =
      ExpandDims(Binary(ops::kEqual, Iota(steps), steps - 1), {1});
  return Binary(ops::kLogicalOr, is_last,
                Binary(ops::kLessEqual, attention.KeyPositions(),
                       attention.QueryPositions()));
}

}  // namespace

void MaskKeys(Attention& attention, int mask, bool shown) {
  LoweringContext& n = attention.keys().node();
  // A filter value that became -inf in 16 bits would make NaN of padding.
  const double lowest = IsHalf(attention.queries().dtype())
                            ? -65504
                            : std::numeric_limits<float>::lowest();
  const double hidden =
      std::max<double>(n.Float("mask_filter_value", -10000), lowest);
  const bool causal = n.Bool("unidirectional", false);
  if (n.has_input(mask)) {
    const Value counting = CountingKeys(attention, n.input(mask));
    // ONNX Runtime gives later keys the lowest float. If hidden keys have it
    // too, a query with only padding before it weighs all keys alike.
    if (causal && hidden == lowest) {
      attention.Allow(
          Binary(ops::kLogicalAnd, counting, EarlierKeys(attention)), lowest);
      return;
    }
    attention.Allow(counting, hidden);
  }
  if (causal) attention.Allow(EarlierKeys(attention), shown ? lowest : kNever);
}

}  // namespace sluice::onnx
