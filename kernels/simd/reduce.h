// Reductions and normalisations of float32. Each result is computed in an order
// that depends only on the sizes that concern it.

#ifndef KERNELS_SIMD_REDUCE_H_
#define KERNELS_SIMD_REDUCE_H_

#include <cstdint>

namespace sluice::simd {

// `count` lines of `length` elements each, in which element i of line j is at
// j * step + i * stride. Either the step or the stride is 1.
struct Lines {
  int64_t count;
  int64_t step;
  int64_t length;
  int64_t stride;
};

// Writes one result for each line.
using FoldLines = void (*)(const void* in, const Lines& lines, void* out);

// Writes lines laid out like those it reads. `out` may be `in`. Lines of stride
// 1 have no gaps between them.
using MapLines = void (*)(const void* in, const Lines& lines, void* out);

struct Normalization {
  double epsilon = 0;
  bool centers = true;
  // One for each element of a row, or null.
  const void* scale = nullptr;
  const void* bias = nullptr;
};

// `out` may be `in`.
using NormalizeRows = void (*)(const void* in, int64_t rows, int64_t length,
                               const Normalization& how, void* out);

struct FloatReductions {
  FoldLines sum;
  FoldLines product;
  FoldLines max;  // NaN if there is one
  FoldLines min;
  MapLines softmax;
  MapLines log_softmax;
  NormalizeRows normalize;
};

// The functions for this CPU.
FloatReductions FindFloatReductions();

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_REDUCE_H_
