// One batch entry of the cells in graph/ops/linalg/recurrent.h, and the passes
// of linear attention over the matrix of one head.

#ifndef KERNELS_SIMD_RECURRENT_H_
#define KERNELS_SIMD_RECURRENT_H_

#include <cstdint>

namespace sluice::simd {

void LstmCell(const float* gates, const float* cell, int64_t units,
              float* output, float* next_cell);

void GruCell(const float* x, const float* h, const float* state, int64_t units,
             float* next_state);

// sum[j] = the sum over i of weights[i] * matrix[i][j].
void WeighRows(const float* matrix, int64_t rows, int64_t columns,
               const float* weights, float* sum);

// matrix[i][j] = gates[i] * matrix[i][j] + left[i] * right[j].
void GateAndAddOuter(float* matrix, int64_t rows, int64_t columns,
                     const float* gates, const float* left, const float* right);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_RECURRENT_H_
