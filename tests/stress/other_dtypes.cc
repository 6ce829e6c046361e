// Recipes for strings, floats of 16 bits and quantised products.

#include <cmath>
#include <optional>

#include "graph/core_ops.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/quantized/integer_products.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/ops/text/text.h"
#include "graph/tensor/tensor_util.h"
#include "tests/stress/draft.h"
#include "tests/stress/value.h"

namespace sluice::stress {
namespace {

// Its square is what a product needs for a gang to share it.
constexpr int64_t kWide = 256;

Term Cast(Draft& d, const Term& x, DType dtype, bool rounds = false) {
  return {d.Add(ops::kCast({dtype, rounds}), {x.output}), dtype, x.shape};
}

Output Numbers(Draft& d, DType dtype, const Shape& shape,
               absl::FunctionRef<double()> next) {
  Value value{dtype, shape, std::vector<double>(NumElements(shape))};
  for (double& x : value.elements) x = next();
  return d.Constant(ToTensor(value));
}

// Integers of `bits` bits, within `spread` of the middle of their range.
Output Codes(Draft& d, DType dtype, int bits, const Shape& shape, int spread) {
  const int middle = dtype == DType::kInt8 ? 0 : 1 << (bits - 1);
  return Numbers(d, dtype, shape,
                 [&] { return middle + d.dice.Between(-spread, spread - 1); });
}

DType SomeBytes(Draft& d) {
  return d.dice.OneOf({DType::kInt8, DType::kUint8});
}

Output Dequantized(Draft& d, const Shape& shape, double gain) {
  const DType dtype = SomeBytes(d);
  const int bits = d.dice.OneOf({8, 8, 4});
  const int half = 1 << (bits - 1);
  const int64_t block = d.dice.OneOf({0, 0, 16, 32});
  const Shape scales = block > 0
                           ? Shape{(shape[0] + block - 1) / block, shape[1]}
                       : d.dice.Percent(60) ? Shape{shape[1]}
                                            : Shape();
  const auto& op = scales.empty() ? ops::kDequantize : ops::kDequantizeAlong;
  return d.Add(
      op({.axis = scales.size() == 1, .block = block, .bits = bits}),
      {Codes(d, dtype, bits, shape, half),
       Numbers(d, DType::kFloat32, scales,
               [&] { return gain / half * (1 + d.dice.Real() / 2); }),
       Codes(d, dtype, bits, d.dice.Percent(50) ? scales : Shape(), 2)});
}

// A matrix of float32, stored in any way.
Output Matrix(Draft& d, const Shape& shape) {
  const double gain = 1.5 / std::sqrt(static_cast<double>(shape[0]));
  const int roll = d.dice.Below(10);
  if (roll < 3) return d.Weights(shape, gain);
  if (roll < 8) return Dequantized(d, shape, gain);
  const DType dtype = d.dice.OneOf({DType::kFloat16, DType::kBFloat16});
  return d.Add(ops::kCast({DType::kFloat32}),
               {d.Constant(RandomFloats(d.dice, shape, gain, dtype))});
}

Term Times(Draft& d, const Term& input, int64_t width) {
  Term x = input;
  const Output matrix = Matrix(d, {x.shape.back(), width});
  x.shape.back() = width;
  x = d.Step(x, ops::kMatMul, {x.output, matrix});
  if (d.dice.Percent(40))
    x = d.Step(x, ops::kAdd, {x.output, d.Weights({width})});
  if (d.dice.Percent(40) && input.shape == x.shape)
    x = d.Step(x, ops::kAdd, {x.output, input.output});
  return d.dice.Percent(40) ? d.Step(x, ops::kTanh, {x.output}) : x;
}

// Quantises a feed by a power of two, so that no rounding error decides a code.
Term QuantizedTimes(Draft& d, int64_t width) {
  const DType dtype = SomeBytes(d);
  const Output scale = d.Real(d.dice.OneOf({0x1p-6, 0x1p-7, 0x1p-8}));
  const Output zero = Codes(d, dtype, 8, {}, 8);
  const Output codes = d.Add(ops::kQuantize, {d.fed.output, scale, zero});
  if (d.dice.Percent(60))
    return Times(d, d.fed.At(d.Add(ops::kDequantize, {codes, scale, zero})),
                 width);
  const DType other = SomeBytes(d);
  Term y = d.fed;
  y.output = d.Add(
      ops::kIntegerMatMul,
      {codes, Codes(d, other, 8, {y.shape[1], width}, d.dice.OneOf({64, 128})),
       zero,
       Codes(d, other, 8, d.dice.Percent(50) ? Shape{width} : Shape(), 8)});
  y.shape[1] = width;
  return d.Step(y, ops::kMul,
                {Cast(d, y, DType::kFloat32).output, d.Weights({width}, 1e-4)});
}

}  // namespace

Term VaryString(Draft& d, const Term& x) {
  const Output other = d.dice.Percent(50) ? d.Like(x).output
                                          : d.Constant(RandomWords(d.dice, {}));
  switch (d.dice.Below(4)) {
    case 0:
      return d.Step(x, ops::kStringJoin({.separator = "-"}), {x.output, other});
    case 1:
      return d.Step(x, ops::kSelect, {d.Boolean().output, other, x.output});
    default:
      return d.Step(x, ops::kStringCase({.upper = d.dice.Percent(50)}),
                    {x.output});
  }
}

Term VaryHalf(Draft& d, const Term& x) {
  if (d.dice.Percent(40)) {
    const Op& op =
        *d.dice.OneOf({&ops::kNeg, &ops::kTanh, &ops::kRelu, &ops::kIdentity});
    return d.Step(x, op, {x.output});
  }
  const Output other = d.dice.Percent(60)
                           ? d.Like(x).output
                           : d.Constant(RandomFloats(d.dice, {}, 1, x.dtype));
  if (d.dice.Percent(20))
    return d.Step(x, ops::kSelect, {d.Boolean().output, other, x.output});
  const Op& op = *d.dice.OneOf({&ops::kAdd, &ops::kMul, &ops::kMaximum});
  return d.Step(x, op, {x.output, other});
}

void AddConversion(Draft& d) {
  const std::optional<Term> found = d.Find([](const Term& x) {
    return x.dtype == DType::kString || IsHalf(x.dtype);
  });
  if (!found || d.dice.Percent(15)) {
    // Rewiring could have a float with an error of its own rounded.
    const bool rounds = !d.irregular && d.dice.Percent(50);
    d.Keep(Vary(d, d.dice.Percent(40) ? Cast(d, d.Integer(), DType::kString)
                                      : Cast(d, rounds ? d.fed : d.Float(),
                                             DType::kFloat16, rounds)));
    return;
  }
  const Term x = Vary(d, *found);
  if (IsHalf(x.dtype)) {
    d.Keep(Cast(d, x, DType::kFloat32));
  } else if (x.rank() > 0) {
    d.Keep(x);
  } else if (d.dice.Percent(50)) {
    d.Keep({d.Add(ops::kStringLength, {x.output}), DType::kInt32});
  } else {
    d.Keep({d.Add(ops::kEqual, {x.output, d.Like(x).output}), DType::kBool});
  }
}

void AddWeightyProduct(Draft& d) {
  const auto is_small = [](const Term& x) {
    return x.is_float() && x.rank() == 2 && x.shape[0] <= 16 &&
           x.shape[1] > 0 && x.shape[1] <= 40;
  };
  if (!is_small(d.fed)) return;
  // From 16 KB on, a matrix is a Weight and may stay narrow.
  const int64_t width = d.wide ? kWide : d.dice.OneOf({5, 17, 48, 130});
  const bool quantizes = !d.irregular && d.dice.Percent(35);
  const Term x = quantizes ? d.fed : *d.Find(is_small);
  Term y = quantizes ? QuantizedTimes(d, width) : Times(d, x, width);
  if (width > 100) y = Times(d, y, width);
  d.Keep(Times(d, y, x.shape[1]));
}

}  // namespace sluice::stress
