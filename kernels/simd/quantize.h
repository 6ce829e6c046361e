#ifndef KERNELS_SIMD_QUANTIZE_H_
#define KERNELS_SIMD_QUANTIZE_H_

#include <cstdint>

namespace sluice::simd {

struct Quantization {
  float scale = 1;
  int32_t zero = 0;
  int32_t lowest = 0;  // -128 for signed bytes
};

// Stores round(x / scale) + zero, clamped to [lowest, lowest + 255]. NaN gives
// `lowest`.
void Quantize(const float* x, int64_t count, const Quantization& how,
              uint8_t* out);

struct Bounds {
  float low = 0;
  float high = 0;
};

// The narrowest bounds that hold 0 and every x that is not NaN.
Bounds BoundsWithZero(const float* x, int64_t count);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_QUANTIZE_H_
