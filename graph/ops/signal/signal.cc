#include "graph/ops/signal/signal.h"

#include <bit>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

// Gives the output the shape of x, and returns the dimension that is to change;
// null if the rank is unknown.
absl::StatusOr<Dim*> SignalDim(ShapeContext& c, int64_t given_axis,
                               DType dtype) {
  c.output() = c.input(0).As(dtype);
  if (!c.output().ranked) return nullptr;
  ASSIGN_OR_RETURN(const int axis,
                   NormalizeAxis(given_axis, c.output().rank()));
  return &c.output().dims[axis];
}

// The real or complex dtype with the precision of a signal's.
absl::StatusOr<DType> TransformDType(DType signal, bool complex) {
  switch (signal) {
    case DType::kUnknown:
      return signal;
    case DType::kFloat16:
    case DType::kBFloat16:
    case DType::kFloat32:
    case DType::kComplex64:
      return complex ? DType::kComplex64 : DType::kFloat32;
    case DType::kFloat64:
    case DType::kComplex128:
      return complex ? DType::kComplex128 : DType::kFloat64;
    default:
      return Invalid("cannot transform ", NameOf(signal));
  }
}

absl::Status FftRule(ShapeContext& c) {
  const auto& attrs = c.attrs<FftAttrs>();
  ASSIGN_OR_RETURN(const DType dtype, TransformDType(c.input(0).dtype, true));
  ASSIGN_OR_RETURN(Dim* const dim, SignalDim(c, attrs.axis, dtype));
  if (!dim) return absl::OkStatus();
  if (c.num_inputs() > 1) {
    ASSIGN_OR_RETURN(*dim, SizeIn(c.input(1), "the length"));
  }
  if (attrs.one_sided) *dim = MinOf(*dim, FloorQuotient(*dim, 2) + 1);
  return absl::OkStatus();
}

absl::Status InverseRealFftRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, TransformDType(c.input(0).dtype, false));
  ASSIGN_OR_RETURN(Dim* const dim,
                   SignalDim(c, c.attrs<InverseRealFftAttrs>().axis, dtype));
  if (!dim) return absl::OkStatus();
  if (c.num_inputs() > 1) {
    ASSIGN_OR_RETURN(*dim, SizeIn(c.input(1), "the length"));
  } else {
    *dim = 2 * MaxOf(*dim - 1, 0);
  }
  return absl::OkStatus();
}

Dim CountFrames(const Dim& samples, const Dim& length, const Dim& step) {
  return MaxOf(FloorQuotient(samples - length, step) + 1, 0);
}

absl::Status FrameRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const Dim length, SizeIn(c.input(1), "the length"));
  ASSIGN_OR_RETURN(const Dim step, SizeIn(c.input(2), "the step"));
  if (Exceeds(1, step)) return Invalid("the step must be positive");
  ASSIGN_OR_RETURN(Dim* const dim,
                   SignalDim(c, c.attrs<FrameAttrs>().axis, c.input(0).dtype));
  if (!dim) return absl::OkStatus();
  *dim = CountFrames(*dim, length, step);
  c.output().dims.insert(dim + 1, length);
  return absl::OkStatus();
}

absl::Status DecodeWavRule(ShapeContext& c) {
  const auto& attrs = c.attrs<DecodeWavAttrs>();
  RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kString, "the file"));
  RETURN_IF_ERROR(ExpectOneElement(c.input(0), "the file"));
  c.output(0) =
      TensorInfo::Of(DType::kFloat32, {attrs.samples, attrs.channels});
  c.output(1) = TensorInfo::Of(DType::kInt32, {});
  return absl::OkStatus();
}

absl::Status AudioSpectrogramRule(ShapeContext& c) {
  const auto& attrs = c.attrs<AudioSpectrogramAttrs>();
  const TensorInfo& audio = c.input(0);
  RETURN_IF_ERROR(ExpectDType(audio, DType::kFloat32, "the audio"));
  RETURN_IF_ERROR(ExpectRank(audio, 2, "the audio"));
  const int64_t window = attrs.window;
  const int64_t stride = attrs.stride;
  if (window < 2 || window > kMaxTensorBytes || stride < 1) {
    return Invalid("cannot take windows of ", window, " every ", stride);
  }
  const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(window));
  c.output() = TensorInfo::Of(
      DType::kFloat32,
      {audio.extent(1), CountFrames(audio.extent(0), window, stride),
       padded / 2 + 1});
  return absl::OkStatus();
}

absl::Status MfccRule(ShapeContext& c) {
  const auto& attrs = c.attrs<MfccAttrs>();
  constexpr int64_t kMaxFilters = 4096;
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectDType(x, DType::kFloat32, "the spectrogram"));
  RETURN_IF_ERROR(ExpectRank(x, 3, "the spectrogram"));
  RETURN_IF_ERROR(SizeIn(c.input(1), "the sample rate").status());
  const int64_t filters = attrs.filters;
  const int64_t coefficients = attrs.coefficients;
  if (coefficients < 1 || coefficients > filters || filters > kMaxFilters) {
    return Invalid("cannot take ", coefficients, " coefficients from ", filters,
                   " filters");
  }
  const double low = attrs.low_hz;
  if (!(low >= 0 && attrs.high_hz > low)) {
    return Invalid("the band of frequencies is empty");
  }
  c.output() =
      TensorInfo::Of(DType::kFloat32, {x.extent(0), x.extent(1), coefficients});
  return absl::OkStatus();
}

}  // namespace

const OpWith<FftAttrs> kFft = With<FftAttrs>({.name = "Fft",
                                              .max_inputs = 2,
                                              .rule = FftRule,
                                              .traits = Op::kWidensFloat16,
                                              .shape_inputs = InputMask(1)});
const OpWith<InverseRealFftAttrs> kInverseRealFft =
    With<InverseRealFftAttrs>({.name = "InverseRealFft",
                               .max_inputs = 2,
                               .rule = InverseRealFftRule,
                               .traits = Op::kWidensFloat16,
                               .shape_inputs = InputMask(1)});
const OpWith<FrameAttrs> kFrame =
    With<FrameAttrs>({.name = "Frame",
                      .min_inputs = 3,
                      .rule = FrameRule,
                      .traits = Op::kTotal | Op::kMayView | Op::kMovesElements,
                      .shape_inputs = InputMask(1, 2)});
const OpWith<DecodeWavAttrs> kDecodeWav = With<DecodeWavAttrs>(
    {.name = "DecodeWav", .num_outputs = 2, .rule = DecodeWavRule});
const OpWith<AudioSpectrogramAttrs> kAudioSpectrogram =
    With<AudioSpectrogramAttrs>(
        {.name = "AudioSpectrogram", .rule = AudioSpectrogramRule});
const OpWith<MfccAttrs> kMfcc = With<MfccAttrs>({.name = "Mfcc",
                                                 .min_inputs = 2,
                                                 .rule = MfccRule,
                                                 .shape_inputs = InputMask(1)});

}  // namespace sluice::ops
