// Recipes for what the passes fuse, spelled as exporters spell it.

#include <cmath>
#include <utility>

#include "graph/ops/array/array.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"
#include "graph/tensor/tensor_util.h"
#include "tests/stress/draft.h"
#include "tests/stress/value.h"

namespace sluice::stress {
namespace {

// Keeps the reference's products short.
constexpr int64_t kMostProductElements = 12'000;

// Writes element-wise formulas whose values have the type of one term.
class Formula {
 public:
  Formula(Draft& draft, Term like) : d_(draft), like_(std::move(like)) {}

  Output operator()(const Operation& operation, Outputs inputs) {
    if ((operation.op == &ops::kAdd || operation.op == &ops::kMul) &&
        d_.dice.Percent(50))
      std::swap(inputs[0], inputs[1]);
    return d_.Step(like_, operation, std::move(inputs)).output;
  }

  // Now and then it is off, and the formula is no longer the one it resembles.
  Output Number(double value) {
    return d_.Real(d_.dice.Percent(4) ? 1.25 * value : value);
  }

 private:
  Draft& d_;
  const Term like_;
};

Term Activate(Draft& d, const Term& term) {
  Formula f(d, term);
  const Output x = term.output;
  const auto gate = [&](Output odd) {
    const Output sum = f(ops::kAdd, {odd, f.Number(1)});
    return term.At(d.dice.Percent(50)
                       ? f(ops::kMul, {f(ops::kMul, {x, f.Number(0.5)}), sum})
                       : f(ops::kMul, {f(ops::kMul, {x, sum}), f.Number(0.5)}));
  };
  switch (d.dice.Below(9)) {
    case 0:
      return gate(f(ops::kErf, {d.dice.Percent(50)
                                    ? f(ops::kDiv, {x, f.Number(M_SQRT2)})
                                    : f(ops::kMul, {x, f.Number(M_SQRT1_2)})}));
    case 1: {
      const Output cube = d.dice.Percent(50)
                              ? f(ops::kPow, {x, d.Real(3)})
                              : f(ops::kMul, {f(ops::kMul, {x, x}), x});
      const Output inner =
          f(ops::kAdd, {x, f(ops::kMul, {cube, f.Number(0.044715)})});
      return gate(f(ops::kTanh, {f(ops::kMul, {inner, f.Number(0.79788456)})}));
    }
    case 2:
      return term.At(f(ops::kMul, {x, f(ops::kSigmoid, {x})}));
    case 3: {
      const Output ramp = f(ops::kRelu6, {f(ops::kAdd, {x, f.Number(3)})});
      const Output hard = f(ops::kDiv, {ramp, f.Number(6)});
      return term.At(d.dice.Percent(50) ? hard : f(ops::kMul, {x, hard}));
    }
    case 4:
      return term.At(f(ops::kClip, {x, f.Number(-0.5), f.Number(0.25)}));
    case 5:
      return term.At(f(ops::kLeakyRelu({.alpha = 0.2}), {x}));
    case 6:
      return term.At(f(ops::kMaximum, {f(ops::kMinimum, {x, f.Number(0.5)}),
                                       f.Number(-0.125)}));
    default:
      return d.Step(term,
                    *d.dice.OneOf({&ops::kRelu, &ops::kRelu6, &ops::kTanh,
                                   &ops::kSigmoid}),
                    {x});
  }
}

// The dimensions after `axis` are taken to be channels-first space.
Term Epilogue(Draft& d, Term y, int axis) {
  Formula f(d, y);
  Shape channels(y.rank() - axis, 1);
  channels[0] = y.shape[axis];
  for (const Op* op : {&ops::kAdd, &ops::kMul, &ops::kSub}) {
    if (d.dice.Percent(45)) y.output = f(*op, {y.output, d.Weights(channels)});
  }
  if (d.dice.Percent(40)) y.output = f(ops::kAdd, {y.output, d.Like(y).output});
  return d.dice.Percent(60) ? Activate(d, y) : y;
}

Term Transposed(Draft& d, const Term& x, const Shape& perm) {
  Term y = x;
  for (int i = 0; i < x.rank(); ++i) y.shape[i] = x.shape[perm[i]];
  return d.Step(y, ops::kTranspose, {x.output, d.builder.Ints(perm)});
}

Term Reshaped(Draft& d, const Term& x, const Shape& shape) {
  return d.Step({.shape = shape}, ops::kReshape,
                {x.output, d.builder.Ints(shape)});
}

double Gain(int64_t depth) {
  return 1.5 / std::sqrt(static_cast<double>(depth));
}

void AddDense(Draft& d, const Term& x) {
  const int64_t depth = x.shape.back();
  Term y = x;
  if (depth > 40 || d.dice.Percent(40))
    y.shape.back() = d.dice.OneOf({1, 3, 16, 17});
  const int64_t width = y.shape.back();
  const bool flipped = d.dice.Percent(30);
  const Output weights = d.Weights(
      flipped ? Shape{width, depth} : Shape{depth, width}, Gain(depth));
  y = d.Step(y, ops::kMatMul({.transpose_b = flipped}), {x.output, weights});
  d.Keep(Epilogue(d, y, y.rank() - 1));
}

// Splits the last dimension of a matrix in two.
Term Factored(Draft& d, const Term& x, int64_t first) {
  return Reshaped(d, x, {x.shape[0], first, x.shape[1] / first});
}

int64_t FactorOf(Draft& d, int64_t n) {
  int64_t factor = d.dice.Between(1, 6);
  while (n % factor != 0) --factor;
  return factor;
}

void AddAttention(Draft& d, const Term& x) {
  const int64_t rows = x.shape[0];
  const int64_t heads = FactorOf(d, x.shape[1]);
  const Term q = Transposed(d, Factored(d, x, heads), {1, 0, 2});
  const Term k = Transposed(d, Factored(d, d.Like(x), heads), {1, 2, 0});
  const Term v = Transposed(d, Factored(d, d.Like(x), heads), {1, 0, 2});
  Formula f(d, {.shape = {heads, rows, rows}});
  Output scores = f(ops::kMatMul, {q.output, k.output});
  if (d.dice.Percent(70)) {
    const Op& op = *d.dice.OneOf({&ops::kMul, &ops::kDiv});
    scores = f(op, {scores, d.Real(&op == &ops::kMul ? 0.25 : 3)});
  }
  if (d.dice.Percent(50)) scores = f(ops::kAdd, {scores, d.Weights({rows})});
  scores = f(ops::kSoftmax({.axis = d.dice.OneOf({-1, -1, 2, 1})}), {scores});
  if (d.dice.Percent(30)) {
    scores = f(ops::kSelect, {d.Add(ops::kIsNan, {scores}), d.Real(0), scores});
  }
  const Term y = d.Step(v, ops::kMatMul, {scores, v.output});
  d.Keep(Reshaped(d, Transposed(d, y, {1, 0, 2}), x.shape));
}

// Between Transposes if `channels_first`, as ONNX's is.
Term Convolved(Draft& d, Term x, bool channels_first) {
  if (channels_first) x = Transposed(d, x, {0, 2, 3, 1});
  const int64_t taps = d.dice.OneOf({1, 2, 3, 3});
  const int64_t stride = d.dice.OneOf({1, 1, 2});
  Shape pads = {taps / 2, taps / 2, (taps - 1) / 2, (taps - 1) / 2};
  Term y = x;
  for (const int axis : {1, 2})
    y.shape[axis] = (x.shape[axis] - 1) / stride + 1;
  if (d.dice.Percent(30)) {
    Value padding{DType::kInt64, {4, 2}, std::vector<double>(8)};
    for (const int i : {0, 1, 2, 3}) {
      padding.elements[2 + i % 2 * 2 + i / 2] =
          static_cast<double>(std::exchange(pads[i], 0));
    }
    x.output = d.Add(ops::kPad, {x.output, d.Constant(ToTensor(padding))});
  }
  const int64_t depth = d.dice.Percent(30) ? 1 : x.shape[3];
  if (depth == x.shape[3] && d.dice.Percent(50))
    y.shape[3] = d.dice.OneOf({2, 5, 16});
  const Output filter =
      d.Weights({taps, taps, depth, y.shape[3]}, Gain(taps * taps * depth));
  y = d.Step(
      y,
      ops::kConv({.window = {.strides = Shape{stride, stride}, .pads = pads}}),
      {x.output, filter});
  return channels_first ? Epilogue(d, Transposed(d, y, {0, 3, 1, 2}), 1)
                        : Epilogue(d, y, 3);
}

// A dilated 3 x 3 convolution, as TensorFlow writes it.
Term Dilated(Draft& d, const Term& x) {
  const Shape block = {d.dice.Between(1, 3), d.dice.Between(2, 3)};
  Value pads{DType::kInt64, {2, 2}};
  Value crops = pads;
  for (const int axis : {0, 1}) {
    const auto rate = static_cast<double>(block[axis]);
    const auto spare = static_cast<double>(
        (block[axis] - x.shape[axis + 1] % block[axis]) % block[axis]);
    pads.elements.insert(pads.elements.end(), {rate, rate + spare});
    crops.elements.insert(crops.elements.end(), {0, spare});
  }
  const int64_t channels = x.shape[3];
  const Output blocks = d.builder.Ints(block);
  Output y =
      d.Add(ops::kSpaceToBatch, {x.output, blocks, d.Constant(ToTensor(pads))});
  y = d.Add(
      ops::kConv({.window = {.strides = Shape(2, 1), .pads = Shape(4, 0)}}),
      {y, d.Weights({3, 3, channels, channels}, Gain(9 * channels))});
  return Epilogue(
      d,
      d.Step(x, ops::kBatchToSpace, {y, blocks, d.Constant(ToTensor(crops))}),
      3);
}

// An image with a row of pixels for each row of a matrix.
Term Spread(Draft& d, const Term& x, int64_t width, int64_t channels) {
  const Output weights =
      d.Weights({x.shape[1], width * channels}, Gain(x.shape[1]));
  return Reshaped(d, x.At(d.Add(ops::kMatMul, {x.output, weights})),
                  {1, x.shape[0], width, channels});
}

// An inverted residual block, on images large enough to be taken in bands.
Term Bottleneck(Draft& d, const Term& x) {
  constexpr int64_t kPixels = 2100;
  constexpr int64_t kNarrow = 2;
  constexpr int64_t kWide = 64;
  const auto conv = [&](Term y, int64_t taps, int64_t depth, int64_t outputs) {
    y.shape[3] = outputs;
    const Output filter =
        d.Weights({taps, taps, depth, outputs}, Gain(taps * taps * depth));
    return y.At(d.Add(ops::kConv({.window = {.strides = Shape(2, 1),
                                             .pads = Shape(4, taps / 2)}}),
                      {y.output, filter}));
  };
  const auto relu6 = [&](const Term& y) {
    return y.At(d.Add(ops::kRelu6, {y.output}));
  };
  const Term image = Spread(d, x, kPixels / x.shape[0], kNarrow);
  Term y = relu6(conv(image, 1, kNarrow, kWide));
  y = conv(relu6(conv(y, 3, 1, kWide)), 1, kWide, kNarrow);
  if (d.dice.Percent(50)) y.output = d.Add(ops::kAdd, {y.output, image.output});
  return Epilogue(d, y, 3);
}

void AddConvolutions(Draft& d, const Term& x) {
  if (x.shape[0] >= 3 && x.shape[1] <= 40 && d.dice.Percent(40)) {
    if (d.dice.Percent(15)) {
      d.Keep(Bottleneck(d, x));
      return;
    }
    // Enough pixels and channels for Winograd's method.
    const int64_t width = d.dice.Between(29, 33);
    const Term image = Spread(d, x, width, d.dice.OneOf({16, 17, 24}));
    d.Keep(Convolved(d, image, /*channels_first=*/false));
    return;
  }
  const int64_t width = FactorOf(d, x.shape[1]);
  const int64_t channels = x.shape[1] / width;
  if (channels > 20) return;
  const bool channels_first = d.dice.Percent(50);
  Term image = Reshaped(d, x,
                        channels_first ? Shape{1, channels, x.shape[0], width}
                                       : Shape{1, x.shape[0], width, channels});
  for (int layers = d.dice.Between(1, 2); layers > 0; --layers) {
    image = !channels_first && d.dice.Percent(25)
                ? Dilated(d, image)
                : Convolved(d, image, channels_first);
  }
  d.Keep(image);
}

void AddLayerNorm(Draft& d, const Term& x) {
  Formula f(d, x);
  const int axis = d.dice.Percent(85) ? x.rank() - 1 : d.dice.Below(x.rank());
  if (x.shape[axis] < 0) return;
  const auto mean = [&](Output of) {
    return d.Add(ops::kReduceMean({.keep_dims = true}),
                 {of, d.builder.Ints({axis})});
  };
  const auto softened = [&](Output squares) {
    return d.Add(ops::kAdd, {mean(squares), d.Real(0.01)});
  };
  const Output scale = d.Weights({x.shape.back()});
  const Output bias = d.Weights({x.shape.back()});
  const Output centre = mean(x.output);
  if (d.dice.Percent(40)) {
    const Output variance =
        softened(f(ops::kSquaredDifference, {x.output, centre}));
    const Output gain = f(ops::kMul, {d.Add(ops::kRsqrt, {variance}), scale});
    d.Keep(x.At(
        f(ops::kAdd, {f(ops::kMul, {x.output, gain}),
                      f(ops::kSub, {bias, f(ops::kMul, {centre, gain})})})));
    return;
  }
  const Output centred =
      d.dice.Percent(25) ? x.output : f(ops::kSub, {x.output, centre});
  const Output variance =
      softened(d.dice.Percent(50) ? f(ops::kPow, {centred, d.Real(2)})
                                  : f(ops::kSquare, {centred}));
  Output y = f(ops::kDiv, {centred, d.Add(ops::kSqrt, {variance})});
  if (d.dice.Percent(70)) y = f(ops::kMul, {y, scale});
  if (d.dice.Percent(70)) y = f(ops::kAdd, {y, bias});
  d.Keep(x.At(y));
}

}  // namespace

void AddPattern(Draft& draft) {
  const Term x = draft.Float();
  const int roll = draft.dice.Below(10);
  const int64_t size = NumElements(x.shape);
  if (roll < 2 || x.rank() < 2 || x.shape.back() < 0 ||
      size > kMostProductElements) {
    draft.Keep(Activate(draft, x));
  } else if (roll < 4) {
    AddLayerNorm(draft, x);
  } else if (roll < 7 || x.rank() != 2 || !x.is_concrete() || x.shape[0] > 20) {
    AddDense(draft, x);
  } else if (roll < 8) {
    AddAttention(draft, x);
  } else {
    AddConvolutions(draft, x);
  }
}

}  // namespace sluice::stress
