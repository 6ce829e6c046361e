// The element-wise work that a matrix product or a convolution does on its
// results while they are still in registers or in the first-level cache.

#ifndef KERNELS_SIMD_EPILOGUE_H_
#define KERNELS_SIMD_EPILOGUE_H_

#include <cstdint>

#include "graph/ops/linalg/activation.h"

namespace sluice::simd {

// result = activation(sum * scale + bias + residual). Null parts are left out.
struct Epilogue {
  const float* scale = nullptr;  // One per channel.
  const float* bias = nullptr;   // One per channel.
  // Laid out like the result, whose memory it may be.
  const float* residual = nullptr;
  Activation activation;

  // The epilogue of the part of the result that starts `element` floats in,
  // at `channel`.
  Epilogue At(int64_t element, int64_t channel) const {
    return {scale == nullptr ? nullptr : scale + channel,
            bias == nullptr ? nullptr : bias + channel,
            residual == nullptr ? nullptr : residual + element, activation};
  }
};

// Applies `activation` in place to `rows` runs of `columns` floats.
void Activate(const Activation& activation, float* data, int64_t rows,
              int64_t columns, int64_t row_stride);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_EPILOGUE_H_
