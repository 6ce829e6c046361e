// Fourier transforms and audio features. The conventions of
// graph/ops/array/array.h hold here too. Bitcast turns float[...,2] into
// complex[...] and back.

#ifndef GRAPH_OPS_SIGNAL_SIGNAL_H_
#define GRAPH_OPS_SIGNAL_SIGNAL_H_

#include "graph/op.h"

namespace sluice::ops {

// The transforms run along attr `axis` = -1 and take O(n log n) for any length
// n. The input is cut or padded with zeros to fit the length.

// (real or complex x, [n]) -> n complex bins; n defaults to the length of x.
// Attrs: inverse, which also divides by n; one_sided, to keep only the first
// n / 2 + 1 bins.
extern const Op kFft;

// (the first n / 2 + 1 complex bins, [n]) -> the n real samples that have this
// spectrum; n defaults to 2 * (bins - 1).
extern const Op kInverseRealFft;

// (x, length, step) -> x with attr `axis` = -1 replaced by [frames, length]:
// every whole window that starts at a multiple of the step.
extern const Op kFrame;

// (the bytes of a 16-bit PCM WAV file) -> (float32[samples,channels] in [-1,
// 1), int32 sample rate). Attrs: channels = -1 and samples = -1, to repeat the
// last channel, pad with zeros or cut, rather than keep what the file has.
extern const Op kDecodeWav;

// (float32[samples,channels]) -> [channels,frames,bins], the magnitudes of Hann
// windows padded to a power of two. Attrs: window, stride, squared.
extern const Op kAudioSpectrogram;

// (squared spectrogram[channels,frames,bins], sample rate) ->
// [channels,frames,coefficients], the mel-frequency cepstrum. Attrs: low_hz,
// high_hz, filters, coefficients.
extern const Op kMfcc;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_SIGNAL_SIGNAL_H_
