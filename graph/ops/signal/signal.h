// Fourier transforms and audio features. The conventions of
// graph/ops/array/array.h hold here too. Bitcast turns float[...,2] into
// complex[...] and back.

#ifndef GRAPH_OPS_SIGNAL_SIGNAL_H_
#define GRAPH_OPS_SIGNAL_SIGNAL_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// The transforms run along `axis` and take O(n log n) for any length
// n. The input is cut or padded with zeros to fit the length.

// (real or complex x, [n]) -> n complex bins; n defaults to the length of x.
struct FftAttrs {
  int64_t axis = -1;
  bool inverse = false;    // which also divides by n
  bool one_sided = false;  // keep only the first n / 2 + 1 bins
};
extern const OpWith<FftAttrs> kFft;

// (the first n / 2 + 1 complex bins, [n]) -> the n real samples that have this
// spectrum; n defaults to 2 * (bins - 1).
struct InverseRealFftAttrs {
  int64_t axis = -1;
};
extern const OpWith<InverseRealFftAttrs> kInverseRealFft;

// (x, length, step) -> x with `axis` replaced by [frames, length]:
// every whole window that starts at a multiple of the step.
struct FrameAttrs {
  int64_t axis = -1;
};
extern const OpWith<FrameAttrs> kFrame;

// (the bytes of a 16-bit PCM WAV file) -> (float32[samples,channels] in [-1,
// 1), int32 sample rate).
struct DecodeWavAttrs {
  // Unless -1, repeat the last channel, pad with zeros or cut to have so many.
  int64_t channels = -1;
  int64_t samples = -1;
};
extern const OpWith<DecodeWavAttrs> kDecodeWav;

// (float32[samples,channels]) -> [channels,frames,bins], the magnitudes of Hann
// windows padded to a power of two.
struct AudioSpectrogramAttrs {
  int64_t window = 0;
  int64_t stride = 0;
  bool squared = false;
};
extern const OpWith<AudioSpectrogramAttrs> kAudioSpectrogram;

// (squared spectrogram[channels,frames,bins], sample rate) ->
// [channels,frames,coefficients], the mel-frequency cepstrum.
struct MfccAttrs {
  double low_hz = 0;
  double high_hz = 0;
  int64_t filters = 0;
  int64_t coefficients = 0;
};
extern const OpWith<MfccAttrs> kMfcc;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_SIGNAL_SIGNAL_H_
