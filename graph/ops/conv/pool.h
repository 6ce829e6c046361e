// Pooling, of images as graph/ops/conv/window.h describes them.

#ifndef GRAPH_OPS_CONV_POOL_H_
#define GRAPH_OPS_CONV_POOL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "graph/op.h"
#include "graph/ops/conv/window.h"

namespace sluice::ops {

// How MaxPoolWithIndices numbers the elements of its input.
enum class IndexOrder : uint8_t {
  kChannelsLast,           // as they lie
  kChannelsLastPerImage,   // the same, from 0 in each image
  kChannelsFirst,          // as in [batch, channels, spatial...]
  kChannelsFirstReversed,  // the same with the spatial dimensions reversed
};

struct PoolAttrs {
  Shape size;  // of the window, in each spatial dimension
  WindowAttrs window;

  // For the greatest value. As in TensorFlow, MaxPool starts from the lowest
  // finite value and passes over NaNs, and MaxPoolWithIndices starts from the
  // first value, and so keeps a NaN there.
  bool skip_nans = false;
  IndexOrder index_order = IndexOrder::kChannelsLast;

  // For the mean: count padding as zeros, and what lies beyond it as well.
  bool count_include_pad = false;
  bool count_overhang = false;
  int32_t zero = 0;  // for AverageOfBytes
};

// (image) -> the greatest value in each window, or NaN if it holds one. Padding
// never counts. A window with no value gives the lowest finite one. Takes
// floats and integers.
extern const OpWith<PoolAttrs> kMaxPool;

// (image) -> (MaxPool, the int64 position of the first such value).
extern const OpWith<PoolAttrs> kMaxPoolWithIndices;

// (image) -> the mean of each window, or 0 if it has no value. Takes floats.
extern const OpWith<PoolAttrs> kAveragePool;

// (int8 or uint8 image) -> the float32 AveragePool of image - zero.
extern const OpWith<PoolAttrs> kAverageOfBytes;

// It needs the rank of `image`.
absl::StatusOr<WindowGeometry> PoolGeometry(const PoolAttrs& attrs,
                                            const TensorInfo& image);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONV_POOL_H_
