#include "kernels/signal/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

#include "absl/strings/str_cat.h"

namespace sluice::fourier {
namespace {

constexpr int kMaxRadix = 13;
constexpr int64_t kRootNs = 20;

// Without the library's recovery of infinities, which costs a call.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(),
          a.real() * b.imag() + a.imag() * b.real()};
}

Complex TimesMinusI(Complex a) { return {a.imag(), -a.real()}; }

// exp(-2 pi i k / n).
Complex Root(int64_t k, int64_t n) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) /
                             static_cast<double>(n));
}

std::vector<Complex> Roots(int64_t count, int64_t n, Pacer& pacer) {
  std::vector<Complex> roots;
  roots.reserve(count);
  for (int64_t k = 0; k < count; ++k) {
    pacer.Spend(kRootNs);
    roots.push_back(Root(k, n));
  }
  return roots;
}

// Splits each of `stride` interleaved transforms into `radix` shorter ones.
struct Stage {
  void Radix4() const {
    for (int64_t p = 0; p < part; p += stride) {
      const Complex w1 = roots[p], w2 = roots[2 * p], w3 = roots[3 * p];
      for (int64_t q = 0; q < stride; ++q) {
        const Complex* in = x + p + q;
        Complex* out = y + 4 * p + q;
        const Complex even_sum = in[0] + in[2 * part];
        const Complex even_difference = in[0] - in[2 * part];
        const Complex odd_sum = in[part] + in[3 * part];
        const Complex odd_difference = TimesMinusI(in[part] - in[3 * part]);
        out[0] = even_sum + odd_sum;
        out[stride] = Times(even_difference + odd_difference, w1);
        out[2 * stride] = Times(even_sum - odd_sum, w2);
        out[3 * stride] = Times(even_difference - odd_difference, w3);
      }
    }
  }

  void Radix2() const {
    for (int64_t p = 0; p < part; p += stride) {
      for (int64_t q = 0; q < stride; ++q) {
        const Complex a = x[p + q];
        const Complex b = x[p + q + part];
        y[2 * p + q] = a + b;
        y[2 * p + q + stride] = Times(a - b, roots[p]);
      }
    }
  }

  // Inputs k and radix - k meet conjugate roots, which saves most products.
  void OddRadix(int radix) const {
    const int half = radix / 2;
    std::array<Complex, kMaxRadix / 2 + 1> sums, differences;
    for (int64_t p = 0; p < part; p += stride) {
      for (int64_t q = 0; q < stride; ++q) {
        const Complex* in = x + p + q;
        Complex* out = y + radix * p + q;
        out[0] = in[0];
        for (int k = 1; k <= half; ++k) {
          sums[k] = in[k * part] + in[(radix - k) * part];
          differences[k] = in[k * part] - in[(radix - k) * part];
          out[0] += sums[k];
        }
        for (int j = 1; j <= half; ++j) {
          Complex cosines = in[0];
          Complex sines = 0;
          for (int k = 1, turn = j; k <= half; ++k, turn += j) {
            if (turn >= radix) turn -= radix;
            cosines += sums[k] * roots[turn * part].real();
            sines += differences[k] * roots[turn * part].imag();
          }
          out[j * stride] = Times(cosines - TimesMinusI(sines), roots[j * p]);
          out[(radix - j) * stride] =
              Times(cosines + TimesMinusI(sines), roots[(radix - j) * p]);
        }
      }
    }
  }

  const Complex* x;
  Complex* y;
  const Complex* roots;
  int64_t stride;
  int64_t part;  // n / radix
};

}  // namespace

absl::Status CheckLength(int64_t n) {
  constexpr int64_t kMaxLength = 1 << 24;
  if (n <= kMaxLength) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "a transform of length ", n, " is beyond the limit of ", kMaxLength));
}

double Nanoseconds(int64_t n) {
  return 10 + static_cast<double>(n * std::bit_width<uint64_t>(n)) / 2;
}

Fft::Fft(int64_t n, Pacer& pacer) : n_(n) {
  int64_t rest = n;
  for (const int radix : {4, 2, 3, 5, 7, 11, kMaxRadix}) {
    for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
  }
  if (rest == 1) {
    roots_ = Roots(n, n, pacer);
    return;
  }
  const auto length = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * n - 1));
  longer_ = std::make_shared<const Fft>(length, pacer);
  chirp_spectrum_.resize(longer_->work_size());
  for (int64_t k = 0; k < n; ++k) {
    pacer.Spend(kRootNs);
    chirp_.push_back(Root(k * k % (2 * n), 2 * n));
    chirp_spectrum_[k] = chirp_spectrum_[(length - k) % length] =
        std::conj(chirp_[k]) / static_cast<double>(length);
  }
  longer_->Run(chirp_spectrum_.data(), pacer);
  chirp_spectrum_.resize(length);
}

void Fft::Run(Complex* work, Pacer& pacer) const {
  longer_ ? RunConvolution(work, pacer) : RunStages(work, pacer);
}

void Fft::RunStages(Complex* work, Pacer& pacer) const {
  Complex* from = work;
  Complex* to = work + n_;
  int64_t stride = 1;
  for (const int radix : radices_) {
    pacer.Spend(n_);
    const Stage stage{from, to, roots_.data(), stride, n_ / radix};
    radix == 4   ? stage.Radix4()
    : radix == 2 ? stage.Radix2()
                 : stage.OddRadix(radix);
    std::swap(from, to);
    stride *= radix;
  }
  if (from != work) std::copy_n(from, n_, work);
}

void Fft::RunConvolution(Complex* work, Pacer& pacer) const {
  const int64_t length = longer_->n_;
  for (int64_t k = 0; k < n_; ++k) work[k] = Times(work[k], chirp_[k]);
  std::fill(work + n_, work + length, 0);
  longer_->Run(work, pacer);
  // The inverse transform is the forward one between two conjugations.
  for (int64_t k = 0; k < length; ++k) {
    work[k] = std::conj(Times(work[k], chirp_spectrum_[k]));
  }
  longer_->Run(work, pacer);
  for (int64_t k = 0; k < n_; ++k) {
    work[k] = Times(std::conj(work[k]), chirp_[k]);
  }
}

RealFft::RealFft(int64_t n, Pacer& pacer)
    : n_(n),
      fft_(n % 2 == 0 ? n / 2 : n, pacer),
      roots_(Roots(n / 4 + 1, n, pacer)) {}

// The even samples went in as real parts and the odd ones as imaginary parts.
void RealFft::Unpair(Complex* bins) const {
  const int64_t half = n_ / 2;
  bins[half] = bins[0];
  for (int64_t k = 0; k <= half / 2; ++k) {
    const Complex mirrored = std::conj(bins[half - k]);
    const Complex even = (bins[k] + mirrored) * 0.5;
    const Complex odd = Times(TimesMinusI(bins[k] - mirrored) * 0.5, roots_[k]);
    bins[k] = even + odd;
    bins[half - k] = std::conj(even - odd);
  }
  // These are real; a negative zero would turn their phase from pi to -pi.
  bins[0].imag(0);
  bins[half].imag(0);
}

}  // namespace sluice::fourier
