#ifndef KERNELS_SIMD_FLOAT16_H_
#define KERNELS_SIMD_FLOAT16_H_

#include <cstdint>

#include "sluice/tensor.h"

namespace sluice::simd {

// As Float16's own conversions, but for the payload of a NaN.
void Convert(const Float16* from, float* to, int64_t count);
void Convert(const float* from, Float16* to, int64_t count);
void Convert(const BFloat16* from, float* to, int64_t count);
void Convert(const float* from, BFloat16* to, int64_t count);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_FLOAT16_H_
