// Forward discrete Fourier transforms of any length, in O(n log n). They work
// in float64, where a complex number fills a 128-bit vector.

#ifndef KERNELS_SIGNAL_FFT_H_
#define KERNELS_SIGNAL_FFT_H_

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "kernels/pacer.h"

namespace sluice::fourier {

using Complex = std::complex<double>;

// Tables live outside a run's memory limit, so the length has one of its own.
absl::Status CheckLength(int64_t n);

// Stockham's algorithm if n has only small factors, and otherwise Bluestein's,
// which is a convolution of a length that has.
class Fft {
 public:
  Fft(int64_t n, Pacer& pacer);

  // The elements that Run needs, the first n of which hold the signal.
  int64_t work_size() const { return longer_ ? longer_->work_size() : 2 * n_; }
  // Leaves the n bins in the signal's place.
  void Run(Complex* work, Pacer& pacer) const;

 private:
  void RunStages(Complex* work, Pacer& pacer) const;
  void RunConvolution(Complex* work, Pacer& pacer) const;

  int64_t n_;
  std::vector<int> radices_;
  std::vector<Complex> roots_;
  std::shared_ptr<const Fft> longer_;
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

// The same for a real signal, in half the time if n is even.
class RealFft {
 public:
  RealFft(int64_t n, Pacer& pacer);

  int64_t work_size() const { return fft_.work_size(); }
  // Leaves the first n / 2 + 1 bins of sample(0), sample(1)... in `work`.
  template <typename Sample>
  void Run(Sample sample, Complex* work, Pacer& pacer) const {
    const bool paired = n_ % 2 == 0;
    for (int64_t i = 0; i < (paired ? n_ / 2 : n_); ++i) {
      work[i] = paired ? Complex(sample(2 * i), sample(2 * i + 1)) : sample(i);
    }
    fft_.Run(work, pacer);
    if (paired) Unpair(work);
  }

 private:
  void Unpair(Complex* bins) const;

  int64_t n_;
  Fft fft_;
  std::vector<Complex> roots_;
};

// A rough time for a complex transform.
double Nanoseconds(int64_t n);

}  // namespace sluice::fourier

#endif  // KERNELS_SIGNAL_FFT_H_
