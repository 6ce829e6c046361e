// The product of one row and a matrix that is read where it lies. With so few
// rows, packing the matrix for kernels/simd/gemm.h takes longer than using it.

#ifndef KERNELS_SIMD_ROW_PRODUCT_H_
#define KERNELS_SIMD_ROW_PRODUCT_H_

#include "kernels/simd/epilogue.h"
#include "kernels/simd/gemm.h"

namespace sluice::simd {

// `count` runs of `length` floats, `stride` apart.
struct Runs {
  const float* first = nullptr;
  int64_t stride = 0;
  int64_t count = 0;
  int64_t length = 0;
};

struct RowProductArgs {
  const float* a = nullptr;
  const float* b = nullptr;
  // It has one tap, and a depth stride or a column stride of 1.
  WeightLayout layout;
  float* c = nullptr;
  Epilogue epilogue;
  // To prefetch, a little between any two steps. A burst would fill the queue
  // of misses, and leave it empty during the arithmetic.
  Runs ahead;
};

void RowProduct(const RowProductArgs& args);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_ROW_PRODUCT_H_
