#ifndef KERNELS_SIMD_CEIL_DIV_H_
#define KERNELS_SIMD_CEIL_DIV_H_

#include <cstdint>

namespace sluice::simd {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_CEIL_DIV_H_
