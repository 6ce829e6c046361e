// Fourier transforms and audio features. A transform of several dimensions is
// one of each.

#include "graph/ops/signal/signal.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {
namespace {

Lowering ComplexFft(int dimensions, bool inverse) {
  return [=](NodeContext& n) {
    Value x = n.input(0);
    for (int axis = -1; axis >= -dimensions; --axis) {
      x = Unary(ops::kFft({.axis = axis, .inverse = inverse}), x);
    }
    return n.Yield(x);
  };
}

// The length along an axis, which counts from the end.
Value Length(NodeContext& n, int axis) { return Pick(n.input(1), axis); }

Value AlongOuterAxes(NodeContext& n, Value x, int dimensions, bool inverse) {
  for (int axis = -2; axis >= -dimensions; --axis) {
    x = Binary(ops::kFft({.axis = axis, .inverse = inverse}), x,
               Length(n, axis));
  }
  return x;
}

Lowering RealFft(int dimensions) {
  return [=](NodeContext& n) {
    const Value rows =
        Binary(ops::kFft({.one_sided = true}), n.input(0), Length(n, -1));
    return n.Yield(AlongOuterAxes(n, rows, dimensions, /*inverse=*/false));
  };
}

Lowering InverseRealFft(int dimensions) {
  return [=](NodeContext& n) {
    const Value rows =
        AlongOuterAxes(n, n.input(0), dimensions, /*inverse=*/true);
    return n.Yield(Binary(ops::kInverseRealFft, rows, Length(n, -1)));
  };
}

absl::Status LowerDecodeWav(NodeContext& n) {
  return n.YieldAll(
      n.Add(ops::kDecodeWav({.channels = n.Int("desired_channels", -1),
                             .samples = n.Int("desired_samples", -1)}),
            n.inputs()));
}

absl::Status LowerAudioSpectrogram(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kAudioSpectrogram({.window = n.Int("window_size"),
                              .stride = n.Int("stride"),
                              .squared = n.Bool("magnitude_squared", false)}),
      n.inputs()));
}

absl::Status LowerMfcc(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kMfcc({.low_hz = n.Float("lower_frequency_limit", 20),
                        .high_hz = n.Float("upper_frequency_limit", 4000),
                        .filters = n.Int("filterbank_channel_count", 40),
                        .coefficients = n.Int("dct_coefficient_count", 13)}),
            n.inputs()));
}

}  // namespace

void AddSignalLowerings(LoweringTable& table) {
  for (const int n : {1, 2, 3}) {
    const std::string name = n == 1 ? "FFT" : absl::StrCat("FFT", n, "D");
    table.Add(name, ComplexFft(n, /*inverse=*/false));
    table.Add("I" + name, ComplexFft(n, /*inverse=*/true));
    table.Add("R" + name, RealFft(n));
    table.Add("IR" + name, InverseRealFft(n));
  }
  table.Add("DecodeWav", LowerDecodeWav, "audio sample_rate");
  table.Add("AudioSpectrogram", LowerAudioSpectrogram);
  table.Add("Mfcc", LowerMfcc);
}

}  // namespace sluice::tensorflow
