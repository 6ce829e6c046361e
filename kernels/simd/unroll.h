#ifndef KERNELS_SIMD_UNROLL_H_
#define KERNELS_SIMD_UNROLL_H_

// An array of vectors stays in registers only if its loops are unrolled.
#define SLUICE_UNROLL _Pragma("GCC unroll 32")

#endif  // KERNELS_SIMD_UNROLL_H_
