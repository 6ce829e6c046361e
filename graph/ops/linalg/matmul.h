// Matrix products, convolutions, pooling and attention.
//
// Images are channels last: [batch, 1 to 3 spatial dimensions, channels].
//
// *Window attrs*, for convolutions and pooling, are all optional:
//   strides, dilations: one for each spatial dimension; 1 by default.
//   padding: a Padding; kExplicit by default.
//   pads: for kExplicit, the padding before each spatial dimension and then the
//     padding after each: {top, left, bottom, right}. None by default.
//
// An *epilogue* on float32 MatMul and Conv is the work of the fusion passes;
// see graph/ops/linalg/epilogue.h. Importers emit plain Mul and Add nodes.

#ifndef GRAPH_OPS_LINALG_MATMUL_H_
#define GRAPH_OPS_LINALG_MATMUL_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

enum class Padding : uint8_t {
  kExplicit,
  // Just enough for ceil(input / stride) outputs. The odd one goes at the end
  // (upper) or at the start (lower).
  kSameUpper,
  kSameLower,
};

// Kernels pack filters straight from any of these, so none needs a Transpose.
enum class FilterLayout : uint8_t {
  kSpatialInOut,  // [spatial..., in / groups, out]
  kOutInSpatial,  // [out, in / groups, spatial...]
  kDepthwise,     // [spatial..., in, out / in], with one group for each input
};

// How MaxPoolWithIndices numbers the elements of its input.
enum class IndexOrder : uint8_t {
  kChannelsLast,           // as they lie
  kChannelsLastPerImage,   // the same, from 0 in each image
  kChannelsFirst,          // as in [batch, channels, spatial...]
  kChannelsFirstReversed,  // the same with the spatial dimensions reversed
};

// (a, b) -> NumPy's matmul: leading dimensions broadcast, and a 1-D operand is
// a row (a) or a column (b) whose added dimension is dropped again.
// Attrs: transpose_a, transpose_b swap the last two dimensions, if there are
// two; perm_a, perm_b, if given, are Transposes that come before that.
// Takes floats, complex numbers, and 32- and 64-bit integers, which wrap.
extern const Op kMatMul;

// (a, b, a_zero, b_zero) -> int32 MatMul(a - a_zero, b - b_zero), exactly.
// a and b are each int8 or uint8. The zero points are optional from the last
// and have their matrix's dtype. Each is one value, or one for each row of a
// ([rows] or [..., rows, 1]) or column of b ([columns] or [..., 1, columns]).
extern const Op kIntegerMatMul;

// (image, filter) -> image: cross-correlation, padded with zeros.
// Attrs: the window attrs; filter_layout, kSpatialInOut by default. The number
// of groups follows from the channels; attr `groups`, if given, must agree.
// Takes floats and 32- and 64-bit integers.
extern const Op kConv;

// (image, filter, image_zero, filter_zero) -> int32 Conv of the differences,
// with Conv's attrs. Dtypes are as for IntegerMatMul. image_zero is one value;
// filter_zero is one, or one for each output channel.
extern const Op kIntegerConv;

// (image, filter, optional sizes) -> image: the gradient of a Conv with respect
// to its input. The filter and filter_layout are that Conv's, so its `out` is
// the channels of `image`. `sizes` holds the result's spatial dimensions, or
// its whole shape. Without it they are (input - 1) * stride + dilated filter -
// pads + output_padding, and for the kSame paddings at most input * stride.
// Attrs: the window attrs; filter_layout; groups, by default 1, or what a whole
// shape in `sizes` implies; output_padding, one for each spatial dimension;
// exact, to fail unless that Conv of the result has the shape of `image`.
extern const Op kConvTranspose;

// (image) -> the greatest value in each window, or NaN if it holds one. Padding
// never counts. Attrs: window, its spatial sizes; the window attrs; ceil_mode,
// to keep a last window that overhangs, unless it starts after the input;
// signed_slack, for ONNX Runtime's arithmetic where the windows do not fill the
// image: a first window that overhangs by less than a stride is kept, and the
// kSame paddings may be negative. A window with no value gives the lowest
// finite one. Takes floats and integers. Attr skip_nans: as in TensorFlow,
// start from that lowest value and pass over NaNs.
extern const Op kMaxPool;

// (image) -> (MaxPool, the int64 position of the first such value).
// Attrs: MaxPool's; index_order. With skip_nans it starts from the first value,
// and so keeps a NaN there.
extern const Op kMaxPoolWithIndices;

// (image) -> the mean of each window. Attrs: MaxPool's; count_include_pad, to
// count padding as zeros; count_overhang, to count what lies beyond it as well.
// A window with no value gives 0. Takes floats.
extern const Op kAveragePool;

// (q, k, v, [mask, [blank]]) -> MatMul(Softmax(MatMul(q, k) * scale + mask),
// v), in float32, so k is [..., depth, keys]. The mask broadcasts to the
// scores. So does bool blank[..., 1], which marks the rows whose weights are
// all 0 instead. Attrs: scale, 1 by default; perm_q, perm_k, perm_v and
// perm_out, optional Transposes of the inputs and the result. perm_out keeps
// the last axis last. With zero_nans, a Softmax that gives NaN, as for a row
// that is all masked, gives 0 instead.
extern const Op kAttention;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_MATMUL_H_
