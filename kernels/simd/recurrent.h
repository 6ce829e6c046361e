// One batch entry of the cells in graph/ops/linalg/recurrent.h.

#ifndef KERNELS_SIMD_RECURRENT_H_
#define KERNELS_SIMD_RECURRENT_H_

#include <cstdint>

namespace sluice::simd {

void LstmCell(const float* gates, const float* cell, int64_t units,
              float* output, float* next_cell);

void GruCell(const float* x, const float* h, const float* state, int64_t units,
             float* next_state);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_RECURRENT_H_
