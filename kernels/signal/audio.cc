// The front end of speech models: DecodeWav, AudioSpectrogram and Mfcc.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "graph/ops/signal/signal.h"
#include "kernels/array/elements.h"
#include "kernels/signal/for_each_signal.h"
#include "kernels/signal/on_first_use.h"

namespace sluice {
namespace {

using fourier::Complex;

uint32_t LittleEndian(absl::string_view bytes, size_t at, int width) {
  uint32_t value = 0;
  for (int i = width; i-- > 0;) {
    value = value << 8 | static_cast<uint8_t>(bytes[at + i]);
  }
  return value;
}

// The contents of the first chunk of a RIFF file that has this tag.
absl::StatusOr<absl::string_view> FindChunk(absl::string_view file,
                                            absl::string_view tag) {
  constexpr size_t kHeader = 8;
  for (size_t at = 12; at + kHeader <= file.size();) {
    const size_t size = LittleEndian(file, at + 4, 4);
    if (size > file.size() - at - kHeader) {
      return Invalid("the WAV file is cut short");
    }
    if (file.substr(at, 4) == tag) return file.substr(at + kHeader, size);
    at += kHeader + size + size % 2;
  }
  return Invalid("the WAV file has no '", tag, "' chunk");
}

absl::Status DecodeWav(const KernelContext& c, Shape shape) {
  const absl::string_view file = *c.input(0).data<std::string>();
  if (file.size() < 12 || !absl::StartsWith(file, "RIFF") ||
      file.substr(8, 4) != "WAVE") {
    return Invalid("this is no WAV file");
  }
  ASSIGN_OR_RETURN(const absl::string_view format, FindChunk(file, "fmt "));
  ASSIGN_OR_RETURN(const absl::string_view data, FindChunk(file, "data"));
  constexpr uint32_t kPcm = 1;
  if (format.size() < 16 || LittleEndian(format, 0, 2) != kPcm ||
      LittleEndian(format, 14, 2) != 16) {
    return Invalid("the WAV file must hold 16-bit PCM");
  }
  const int64_t channels = LittleEndian(format, 2, 2);
  if (channels == 0) return Invalid("the WAV file has no channels");
  const int64_t samples = std::ssize(data) / (2 * channels);
  if (shape[0] == kUnknownDim) shape[0] = samples;
  if (shape[1] == kUnknownDim) shape[1] = channels;
  RETURN_IF_ERROR(c.AllocateOutput(0, DType::kFloat32, shape));
  float* y = c.output(0).mutable_data<float>();
  const float* end = y + c.output(0).size();
  for (int64_t i = 0; y < end; ++i) {
    for (int64_t j = 0; j < shape[1]; ++j) {
      const int64_t at = 2 * (i * channels + std::min(j, channels - 1));
      const uint32_t bits = i < samples ? LittleEndian(data, at, 2) : 0;
      *y++ = static_cast<float>(static_cast<int16_t>(bits)) / 32768;
    }
  }
  *c.output(1).mutable_data<uint32_t>() = LittleEndian(format, 4, 4);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareDecodeWav(const PrepareContext& p) {
  return Kernel{
      .run = [shape = p.output().shape()](
                 const KernelContext& c) { return DecodeWav(c, shape); },
      .cost_ns = 20'000};
}

std::vector<double> HannWindow(int64_t length, Pacer& pacer) {
  std::vector<double> window(length);
  for (int i = 0; i < length; ++i) {
    pacer.Spend(20);
    window[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / window.size());
  }
  return window;
}

struct Spectrogram {
  struct Tables {
    Tables(const Spectrogram& kernel, Pacer& pacer)
        : fft(kernel.fft_length, pacer),
          window(HannWindow(kernel.window_length, pacer)) {}

    fourier::RealFft fft;
    std::vector<double> window;
  };

  absl::Status operator()(const KernelContext& c) const {
    Tensor& y = c.output();
    const int64_t channels = y.dim(0);
    const int64_t frames = y.dim(1);
    const int64_t bins = y.dim(2);
    Pacer making(c);
    const Tables& made = tables.Get(*this, making);
    const std::vector<double>& window = made.window;
    return fourier::ForEachSignal(
        c, channels * frames, made.fft.work_size(),
        [&](int64_t i, Complex* work, Pacer& pacer) {
          const float* x = c.input(0).data<float>() +
                           i % frames * stride * channels + i / frames;
          made.fft.Run(
              [&](int64_t k) {
                return k < window.size() ? x[k * channels] * window[k] : 0;
              },
              work, pacer);
          for (int64_t k = 0; k < bins; ++k) {
            const auto power =
                static_cast<float>(work[k].real() * work[k].real() +
                                   work[k].imag() * work[k].imag());
            y.mutable_data<float>()[i * bins + k] =
                squared ? power : std::sqrt(power);
          }
        });
  }

  int64_t fft_length;
  int64_t window_length;
  int64_t stride;
  bool squared;
  fourier::OnFirstUse<Tables> tables;
};

absl::StatusOr<Kernel> PrepareSpectrogram(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::AudioSpectrogramAttrs>();
  const TensorInfo& y = p.output();
  if (y.size() == 0) return EmptyKernel();
  const int64_t n = 2 * (y.dim(2) - 1);
  RETURN_IF_ERROR(fourier::CheckLength(n));
  return Kernel{
      .run = Spectrogram{n, attrs.window, attrs.stride, attrs.squared},
      .cost_ns = static_cast<double>(y.dim(0) * y.dim(1)) *
                 fourier::Nanoseconds(n / 2),
      .splits = true};
}

double Mel(double hz) { return 1127 * std::log1p(hz / 700); }

struct Cepstrum {
  // The filters are triangles whose peaks are evenly spaced in mels, so each
  // bin is shared between the peaks on either side of it. Peak 0 and the last
  // one are the ends of the band, and belong to no filter.
  struct Share {
    int64_t bin;
    int64_t peak_below;
    double weight_below;
  };

  absl::Status operator()(const KernelContext& c) const {
    ASSIGN_OR_RETURN(Tensor scratch,
                     c.Temporary(DType::kFloat64, {filters + 2}));
    double* peaks = scratch.mutable_data<double>();
    const Tensor& x = c.input(0);
    float* y = c.output().mutable_data<float>();
    Pacer pacer(c);
    for (int64_t at = 0; at < x.size(); at += x.dim(2)) {
      pacer.Spend(4 * x.dim(2) + 10 * filters + std::ssize(cosines));
      std::fill_n(peaks, filters + 2, 0);
      for (const Share& share : shares) {
        const double magnitude =
            std::sqrt(double{x.data<float>()[at + share.bin]});
        peaks[share.peak_below] += magnitude * share.weight_below;
        peaks[share.peak_below + 1] += magnitude * (1 - share.weight_below);
      }
      for (int64_t j = 1; j <= filters; ++j) {
        peaks[j] = std::log(std::max(peaks[j], 1e-12));
      }
      for (size_t row = 0; row < cosines.size(); row += filters) {
        double sum = 0;
        for (int64_t j = 0; j < filters; ++j)
          sum += cosines[row + j] * peaks[j + 1];
        *y++ = static_cast<float>(sum);
      }
    }
    return absl::OkStatus();
  }

  int64_t filters;
  std::vector<Share> shares;
  std::vector<double> cosines;  // [coefficients, filters]
};

absl::StatusOr<Kernel> PrepareMfcc(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::MfccAttrs>();
  if (p.output().size() == 0) return EmptyKernel();
  const double low = attrs.low_hz;
  const double high = attrs.high_hz;
  const auto bins = static_cast<double>(p.input(0).dim(2));
  const double bin_hz = DoubleAt(*p.value(1), 0) / 2 / (bins - 1);
  if (bins < 2 || !(high / bin_hz < bins)) {
    return Invalid("the spectrogram does not reach ", high, " Hz");
  }
  Cepstrum cepstrum{attrs.filters};
  const auto filters = static_cast<double>(cepstrum.filters);
  const double spacing = (Mel(high) - Mel(low)) / (filters + 1);
  if (!(spacing > 0)) return Invalid("the band of frequencies is empty");
  for (auto bin = static_cast<int64_t>(1.5 + low / bin_hz);
       bin <= static_cast<int64_t>(high / bin_hz); ++bin) {
    const double place =
        (Mel(static_cast<double>(bin) * bin_hz) - Mel(low)) / spacing;
    const double below = std::clamp(std::floor(place), 0.0, filters);
    cepstrum.shares.push_back(
        {bin, static_cast<int64_t>(below), below + 1 - place});
  }
  for (int i = 0; i < p.output().dim(2); ++i) {
    for (int j = 0; j < cepstrum.filters; ++j) {
      cepstrum.cosines.push_back(
          std::sqrt(2 / filters) *
          std::cos(std::numbers::pi / filters * i * (j + 0.5)));
    }
  }
  return Kernel{.run = std::move(cepstrum),
                .cost_ns = 4 * static_cast<double>(p.input(0).size())};
}

}  // namespace

void AddSignalAudioKernels(KernelRegistry& registry) {
  registry.Add(ops::kDecodeWav, PrepareDecodeWav);
  registry.Add(ops::kAudioSpectrogram, PrepareSpectrogram);
  registry.Add(ops::kMfcc, PrepareMfcc);
}

}  // namespace sluice
