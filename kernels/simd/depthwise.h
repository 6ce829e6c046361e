// The float32 depthwise convolution of channels-last images, and that of groups
// too narrow to fill the tiles of a product.

#ifndef KERNELS_SIMD_DEPTHWISE_H_
#define KERNELS_SIMD_DEPTHWISE_H_

#include <cstdint>

#include "graph/ops/conv/window_axis.h"
#include "kernels/simd/epilogue.h"

namespace sluice::simd {

struct DepthwiseArgs {
  const float* input = nullptr;   // [image, height, width, channel]
  const float* filter = nullptr;  // [tap y, input of the group, tap x, channel]
  float* output = nullptr;
  WindowAxis y;
  WindowAxis x;
  int64_t channels = 0;
  int64_t group = 1;  // Its inputs, and as many outputs: 1, 4 or 8.
  Epilogue epilogue;
  // Either image may be a ring that holds row i at i modulo this.
  int64_t input_rows = INT64_MAX;
  int64_t output_rows = INT64_MAX;
};

// Computes pixels [x_begin, x_end) of one output row. Rows are numbered through
// all images. Taps in the padding are left out of the sums.
void DepthwiseRow(const DepthwiseArgs& args, int64_t row, int64_t x_begin,
                  int64_t x_end);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_DEPTHWISE_H_
