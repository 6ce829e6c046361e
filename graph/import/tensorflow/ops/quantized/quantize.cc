// What quantisation-aware training and weight compression leave in a graph.

#include <cmath>

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

// Rounds to the nearest of the levels between `low` and `high`, which are first
// nudged so that zero is a level.
absl::Status FakeQuantize(NodeContext& c, Output low, Output high) {
  const int64_t bits = c.Int("num_bits", 8);
  if (bits < 2 || bits > 16) return Invalid("num_bits must be from 2 to 16");
  const auto number = [&](double x) {
    return c.builder().Scalar(DType::kFloat32, x);
  };
  const auto round = [&](Output x) {
    return c.Add(ops::kFloor, {c.Add(ops::kAdd, {x, number(0.5)})});
  };
  const Output first = number(c.Bool("narrow_range"));
  const Output last = number((1 << bits) - 1);
  const Output range = c.Add(ops::kSub, {high, low});
  const Output steps = c.Add(ops::kSub, {last, first});
  const Output scale = c.Add(ops::kDiv, {range, steps});
  const Output zero = round(
      c.Add(ops::kClip,
            {c.Add(ops::kSub, {first, c.Add(ops::kDivNoNan, {low, scale})}),
             first, last}));
  const auto value_of = [&](Output level) {
    return c.Add(ops::kMul, {c.Add(ops::kSub, {level, zero}), scale});
  };
  const Output least = value_of(first);
  const Output above =
      c.Add(ops::kSub,
            {c.Add(ops::kClip, {c.input(0), least, value_of(last)}), least});
  // Each op rounds as in TensorFlow, which decides the values between levels.
  const Output inverse = c.Add(ops::kDivNoNan, {steps, range});
  const Output position = c.op() == "FakeQuantWithMinMaxVars"
                              ? c.Add(ops::kDivNoNan, {above, scale})
                              : c.Add(ops::kMul, {above, inverse});
  const Output origin =
      round(c.Add(ops::kMul, {c.Add(ops::kNeg, {least}), inverse}));
  return c.Emit(ops::kMul,
                {round(c.Add(ops::kSub, {position, origin})), scale});
}

absl::Status LowerFakeQuantizeWithArgs(NodeContext& c) {
  Builder& b = c.builder();
  const Output low = b.Scalar(DType::kFloat32, c.Float("min", -6));
  return FakeQuantize(c, low, b.Scalar(DType::kFloat32, c.Float("max", 6)));
}

absl::Status LowerDequantize(NodeContext& c) {
  if (c.Int("axis", -1) != -1) return Unsupported("along an axis");
  if (c.Type("dtype", DType::kFloat32) != DType::kFloat32) {
    return Unsupported("to this dtype");
  }
  const auto number = [&](double x) {
    return c.builder().Scalar(DType::kFloat32, x);
  };
  const double levels = std::exp2(8 * DTypeSize(c.dtype(0)));
  const double least = IsSignedInteger(c.dtype(0)) ? -levels / 2 : 0;
  const Output level =
      c.Add(ops::kCast, {c.input(0)}, {{"dtype", DType::kFloat32}});
  Output low = c.input(1);
  const Output high = c.input(2);
  const std::string mode =
      c.Choice("mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"});
  const bool narrow = c.Bool("narrow_range");
  if (mode == "SCALED") {
    Output scale = c.Add(ops::kDiv, {high, number(least + levels - 1)});
    if (least < 0) {
      const Output first = number(least + narrow);
      scale = c.Add(ops::kMaximum, {scale, c.Add(ops::kDiv, {low, first})});
    }
    return c.Emit(ops::kMul, {level, scale});
  }
  const Output step =
      c.Add(ops::kDiv, {c.Add(ops::kSub, {high, low}), number(levels - 1)});
  if (mode == "MIN_FIRST") {
    // The range moves so that zero is a level, unless it is a single point.
    const Output steps = c.Add(ops::kRound, {c.Add(ops::kDiv, {low, step})});
    low = c.Add(ops::kSelect, {c.Add(ops::kEqual, {low, high}), low,
                               c.Add(ops::kMul, {steps, step})});
  }
  const Output above = c.Add(ops::kSub, {level, number(least)});
  return c.Emit(ops::kAdd, {c.Add(ops::kMul, {above, step}), low});
}

}  // namespace

void AddQuantizationLowerings(LoweringTable& table) {
  table.Add("Dequantize", LowerDequantize);
  table.Add("FakeQuantWithMinMaxArgs", LowerFakeQuantizeWithArgs);
  for (const char* op :
       {"FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"}) {
    table.Add(op, [](NodeContext& c) {
      return FakeQuantize(c, c.input(1), c.input(2));
    });
  }
}

}  // namespace sluice::tensorflow
