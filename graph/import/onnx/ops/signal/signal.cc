// Fourier transforms, windows and mel filters. ONNX gives a signal a last axis
// of 1 if it is real, and of 2 if it is complex.

#include "graph/ops/signal/signal.h"

#include <numbers>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// Drops the last axis, giving complex numbers unless they are known to be real.
Value ToNumbers(Value x, bool allow_real) {
  LoweringContext& n = x.node();
  const bool wide = x.dtype() == DType::kFloat64;
  x = Cast(x, wide ? DType::kFloat64 : DType::kFloat32);
  const int64_t parts = x.info().dim(-1);
  if (parts == 1 && allow_real) return Squeeze(x, {-1});
  if (parts != 2) {
    const Value missing = Binary(ops::kEqual, DimAt(x, -1), n.IntLiteral(1));
    x = PadEnd(x, -1, Cast(missing, DType::kInt64), 0);
  }
  return Unary(
      ops::kBitcast({.dtype = wide ? DType::kComplex128 : DType::kComplex64}),
      x);
}

Value FromNumbers(Value x, DType dtype) {
  if (!IsComplex(x.dtype())) return Cast(ExpandDims(x, {-1}), dtype);
  const DType part = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  return Cast(Unary(ops::kBitcast({.dtype = part}), x), dtype);
}

// Exchanges the last axis of x with one that only the run can tell.
Value SwapWithLast(Value x, Value axis) {
  const Value axes = AxesFrom(x, 0);
  const Value last = AxisOf(x, -1);
  const Value rest = Select(Binary(ops::kEqual, axes, last), axis, axes);
  return Binary(ops::kTranspose, x,
                Select(Binary(ops::kEqual, axes, axis), last, rest));
}

absl::Status LowerDft(NodeContext& n) {
  const bool inverse = n.Bool("inverse", false);
  const bool one_sided = n.Bool("onesided", false);
  const auto transform = [&](Value x, int64_t axis) {
    Outputs inputs = {x};
    if (n.has_input(1)) inputs.push_back(AsScalar(n.input(1)));
    if (inverse && one_sided) {
      return n.Add(ops::kInverseRealFft({.axis = axis}), inputs);
    }
    return n.Add(
        ops::kFft({.axis = axis, .inverse = inverse, .one_sided = one_sided}),
        inputs);
  };
  const DType dtype = n.input(0).dtype();
  const Value x = ToNumbers(n.input(0), /*allow_real=*/!inverse);
  int64_t axis = n.opset() < 20 ? n.Int("axis", 1) : -2;
  if (n.has_input(2)) {
    const Tensor* known = n.input(2).constant();
    if (known == nullptr || known->size() != 1) {
      const Value given = AsScalar(n.input(2));
      const Value position =
          Select(Binary(ops::kLess, given, given.Like(0)),
                 given + Unary(ops::kRank, n.input(0)), given);
      // Gather fails if there is no such axis.
      const Value checked = Gather(AxesFrom(x, 0), position);
      return n.Yield(FromNumbers(
          SwapWithLast(transform(SwapWithLast(x, checked), -1), checked),
          dtype));
    }
    axis = IntAt(*known, 0);
  }
  if (axis == -1) return Invalid("the last axis holds the parts of a number");
  return n.Yield(FromNumbers(transform(x, axis < 0 ? axis + 1 : axis), dtype));
}

absl::Status LowerStft(NodeContext& n) {
  // PyTorch leaves out the last axis of a real signal.
  const Value signal =
      n.input(0).rank() == 2
          ? ExpandDims(n.input(0), {2})
          : Reshape(n.input(0),
                    Concat({ShapeOf(n.input(0), 0, 2), n.IntsLiteral({-1})}));
  const Value length = n.has_input(3) ? n.input(3) : DimAt(n.input(2), 0);
  Value frames = n.Add(ops::kFrame({.axis = 1}),
                       {n.input(0).rank() == 3 ? n.input(0) : signal,
                        AsScalar(length), AsScalar(n.input(1))});
  if (n.has_input(2)) frames = frames * ExpandDims(n.input(2), {1});
  const Value bins = Unary(ops::kFft({.one_sided = n.Bool("onesided", true)}),
                           ToNumbers(frames, /*allow_real=*/true));
  return n.Yield(FromNumbers(bins, n.input(0).dtype()));
}

// a0 - a1 cos(t) + a2 cos(2 t), for t over one turn.
absl::Status CosineWindow(NodeContext& n, double a0, double a1, double a2) {
  const Value size = Cast(AsScalar(n.input(0)), DType::kFloat64);
  const Value period = n.Bool("periodic", true) ? size : size - 1;
  const Value t = Iota(size) * (2 * std::numbers::pi) / period;
  const Value window =
      a0 - Unary(ops::kCos, t) * a1 + Unary(ops::kCos, t * 2) * a2;
  return n.Yield(Cast(window, n.Type("output_datatype", DType::kFloat32)));
}

absl::Status LowerHannWindow(NodeContext& n) {
  return CosineWindow(n, 0.5, 0.5, 0);
}

absl::Status LowerHammingWindow(NodeContext& n) {
  if (n.opset() < 29) return CosineWindow(n, 25.0 / 46, 21.0 / 46, 0);
  return CosineWindow(n, n.Float("alpha", 0.54F), n.Float("beta", 0.46F), 0);
}

absl::Status LowerBlackmanWindow(NodeContext& n) {
  return CosineWindow(n, 0.42, 0.5, 0.08);
}

// Triangles whose corners are evenly spaced in mels, then floored to bins.
absl::Status LowerMelWeightMatrix(NodeContext& n) {
  const auto input = [&](int i) {
    return Cast(AsScalar(n.input(i)), DType::kFloat64);
  };
  // The constant factor of the mel scale cancels out.
  const auto mel = [&](int i) { return Unary(ops::kLog1p, input(i) / 700); };
  const Value corners = input(0) + 2;
  const Value mels = Iota(corners) * ((mel(4) - mel(3)) / corners) + mel(3);
  const Value hertz = Unary(ops::kExpm1, mels) * 700;
  const Value edges = Unary(ops::kFloor, hertz * (input(1) + 1) / input(2));
  const Value low = Slice(edges, 0, 0, -2);
  const Value peak = Slice(edges, 0, 1, -1);
  const Value high = Slice(edges, 0, 2, kToEnd);
  const Value bin = ExpandDims(Iota(Unary(ops::kFloor, input(1) / 2) + 1), {1});
  const Value slope = Select(Binary(ops::kLess, bin, peak),
                             Binary(ops::kDivNoNan, bin - low, peak - low),
                             Binary(ops::kDivNoNan, high - bin, high - peak));
  const Value weights = Select(Binary(ops::kEqual, bin, peak), bin.Like(1),
                               Unary(ops::kRelu, slope));
  return n.Yield(Cast(weights, n.Type("output_datatype", DType::kFloat32)));
}

}  // namespace

void AddSignalLowerings(OpTable& table) {
  table.Add("BlackmanWindow", LowerBlackmanWindow);
  table.Add("DFT", LowerDft);
  table.Add("HammingWindow", LowerHammingWindow);
  table.Add("HannWindow", LowerHannWindow);
  table.Add("MelWeightMatrix", LowerMelWeightMatrix);
  table.Add("STFT", LowerStft);
}

}  // namespace sluice::onnx
