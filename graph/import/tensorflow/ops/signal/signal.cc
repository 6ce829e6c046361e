// Fourier transforms and audio features. A transform of several dimensions is
// one of each.

#include "graph/ops/signal/signal.h"

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"

namespace sluice::tensorflow {
namespace {

Lowering ComplexFft(int dimensions, bool inverse) {
  return [=](NodeContext& c) {
    Output x = c.input(0);
    for (int axis = -1; axis >= -dimensions; --axis) {
      x = c.Add(ops::kFft, {x}, {{"axis", axis}, {"inverse", inverse}});
    }
    return c.SetOutput(x);
  };
}

// The length along an axis, which counts from the end.
Output Length(const NodeContext& c, int axis) {
  return c.Add(ops::kGather, {c.input(1), c.builder().Int(axis)},
               {{"negative", true}});
}

Output AlongOuterAxes(const NodeContext& c, Output x, int dimensions,
                      bool inverse) {
  for (int axis = -2; axis >= -dimensions; --axis) {
    x = c.Add(ops::kFft, {x, Length(c, axis)},
              {{"axis", axis}, {"inverse", inverse}});
  }
  return x;
}

Lowering RealFft(int dimensions) {
  return [=](NodeContext& c) {
    const Output rows =
        c.Add(ops::kFft, {c.input(0), Length(c, -1)}, {{"one_sided", true}});
    return c.SetOutput(AlongOuterAxes(c, rows, dimensions, /*inverse=*/false));
  };
}

Lowering InverseRealFft(int dimensions) {
  return [=](NodeContext& c) {
    const Output rows =
        AlongOuterAxes(c, c.input(0), dimensions, /*inverse=*/true);
    return c.Emit(ops::kInverseRealFft, {rows, Length(c, -1)});
  };
}

absl::Status LowerDecodeWav(NodeContext& c) {
  return c.Emit(ops::kDecodeWav, c.inputs(),
                {{"channels", c.Int("desired_channels", -1)},
                 {"samples", c.Int("desired_samples", -1)}});
}

absl::Status LowerAudioSpectrogram(NodeContext& c) {
  return c.Emit(ops::kAudioSpectrogram, c.inputs(),
                {{"window", c.Int("window_size")},
                 {"stride", c.Int("stride")},
                 {"squared", c.Bool("magnitude_squared")}});
}

absl::Status LowerMfcc(NodeContext& c) {
  return c.Emit(ops::kMfcc, c.inputs(),
                {{"low_hz", c.Float("lower_frequency_limit", 20)},
                 {"high_hz", c.Float("upper_frequency_limit", 4000)},
                 {"filters", c.Int("filterbank_channel_count", 40)},
                 {"coefficients", c.Int("dct_coefficient_count", 13)}});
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
