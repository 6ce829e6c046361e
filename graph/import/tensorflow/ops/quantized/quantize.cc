// What quantisation-aware training and weight compression leave in a graph.

#include <cmath>

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

// Rounds to the nearest of the levels between `low` and `high`, which are first
// nudged so that zero is a level.
absl::Status FakeQuantize(NodeContext& n, Value low, Value high) {
  const int64_t bits = n.Int("num_bits", 8);
  if (bits < 2 || bits > 16) return Invalid("num_bits must be from 2 to 16");
  const auto number = [&](double x) { return n.Scalar(DType::kFloat32, x); };
  const auto round = [](Value x) { return Unary(ops::kFloor, x + 0.5); };
  const Value first = number(n.Bool("narrow_range", false));
  const Value last = number((1 << bits) - 1);
  const Value range = high - low;
  const Value steps = last - first;
  const Value scale = range / steps;
  const Value zero = round(n.Add(
      ops::kClip, {first - Binary(ops::kDivNoNan, low, scale), first, last}));
  const auto value_of = [&](Value level) { return (level - zero) * scale; };
  const Value least = value_of(first);
  const Value above =
      n.Add(ops::kClip, {n.input(0), least, value_of(last)}) - least;
  // Each op rounds as in TensorFlow, which decides the values between levels.
  const Value inverse = Binary(ops::kDivNoNan, steps, range);
  const Value position = n.op() == "FakeQuantWithMinMaxVars"
                             ? Binary(ops::kDivNoNan, above, scale)
                             : above * inverse;
  const Value origin = round(Unary(ops::kNeg, least) * inverse);
  return n.Yield(round(position - origin) * scale);
}

absl::Status LowerFakeQuantizeWithArgs(NodeContext& n) {
  const Value low = n.Scalar(DType::kFloat32, n.Float("min", -6));
  return FakeQuantize(n, low, n.Scalar(DType::kFloat32, n.Float("max", 6)));
}

absl::Status LowerDequantize(NodeContext& n) {
  const int64_t axis = n.Int("axis", -1);
  if (axis != -1) return Unsupported("axis ", axis);
  if (n.Type("dtype", DType::kFloat32) != DType::kFloat32) {
    return n.UnsupportedType("dtype");
  }
  const double levels = std::exp2(8 * DTypeSize(n.dtype(0)));
  const double least = IsSignedInteger(n.dtype(0)) ? -levels / 2 : 0;
  const Value level = Cast(n.input(0), DType::kFloat32);
  Value low = n.input(1);
  const Value high = n.input(2);
  enum Mode { kMinCombined, kMinFirst, kScaled };
  const int mode = n.Choice("mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"});
  const bool narrow = n.Bool("narrow_range", false);
  if (mode == kScaled) {
    Value scale = high / (least + levels - 1);
    if (least < 0) {
      scale = Binary(ops::kMaximum, scale, low / (least + narrow));
    }
    return n.Yield(level * scale);
  }
  const Value step = (high - low) / (levels - 1);
  if (mode == kMinFirst) {
    // The range moves so that zero is a level, unless it is a single point.
    const Value steps = Unary(ops::kRound, low / step);
    low = Select(Binary(ops::kEqual, low, high), low, steps * step);
  }
  return n.Yield((level - least) * step + low);
}

}  // namespace

void AddQuantizeLowerings(LoweringTable& table) {
  table.Add("Dequantize", LowerDequantize);
  table.Add("FakeQuantWithMinMaxArgs", LowerFakeQuantizeWithArgs);
  for (const char* op :
       {"FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"}) {
    table.Add(op, [](NodeContext& n) {
      return FakeQuantize(n, n.input(1), n.input(2));
    });
  }
}

}  // namespace sluice::tensorflow
