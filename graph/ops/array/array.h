// Ops that describe, make and rearrange tensors without doing arithmetic.
//
// Unless it says otherwise, an op takes every dtype, strings included. Shapes,
// axes and indices are of any integer dtype, and a negative axis counts from
// the end. A list of axes or sizes may also be a scalar. Inputs in [brackets]
// are optional, and so are attrs with a default; flags default to false.

#ifndef GRAPH_OPS_ARRAY_ARRAY_H_
#define GRAPH_OPS_ARRAY_ARRAY_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// Describing. Attr `dtype` is int32 or int64 (the default). The rules give the
// value as soon as it is known.

// (x) -> its dimensions. Attrs: start = 0 and end = rank, clamped as in Python.
extern const Op kShape;
// (x) -> the number of its elements.
extern const Op kSize;
// (x) -> its rank.
extern const Op kRank;
// (shape, shape) -> the shape that both broadcast to, in their dtype.
extern const Op kBroadcastShapes;

// Views.

// (x, shape) -> x in that shape, where one dimension may be -1. Attr:
// copy_zeros, to make 0 stand for the dimension of x at the same position.
extern const Op kReshape;
// (x) -> a matrix whose rows span the dimensions before attr `axis`, which is
// in [-rank, rank].
extern const Op kFlatten;
// (x, [axes]) -> x without those dimensions, which must be 1. With no axes, or
// an empty list, without every dimension that is 1.
extern const Op kSqueeze;
// (x, axes) -> x with new dimensions of 1 at those positions of the result.
extern const Op kExpandDims;
// (x) -> x, which must have attr `shape`, where -1 stands for any dimension.
extern const Op kExpectShape;
// (x) -> its bytes as attr `dtype`. A narrower dtype adds a last dimension and
// a wider one removes it: float32[n,2] becomes complex64[n], and back.
extern const Op kBitcast;

// Making.

// (shape, value of one element) -> a tensor full of that value.
extern const Op kFill;
// (start, limit, delta) -> start, start + delta, ... short of limit. Attr:
// strict, to fail rather than be empty if delta leads away from limit.
extern const Op kRange;
// (x, shape) -> x repeated to that shape. Attr: two_way, to let the shape
// broadcast against x as well.
extern const Op kBroadcastTo;
// (x, multiples) -> x repeated that many times along each axis.
extern const Op kTile;
// (indices, depth, on, off) -> `on` at each index along a new axis and `off`
// elsewhere. An index out of range selects nothing. Attrs: axis = -1; negative,
// to count negative indices from the end.
extern const Op kOneHot;

// Joining and cutting.

// (x...) -> them joined along attr `axis`. Attr: skip_empty, to ignore the
// shapes of inputs that are 0 along the axis, or are empty vectors.
extern const Op kConcat;
// (x...) -> them joined along a new attr `axis`.
extern const Op kStack;
// (x) -> its attr `num_outputs` slices along attr `axis`, without that axis.
extern const Op kUnstack;
// (x, [sizes]) -> attr `num_outputs` parts along attr `axis`. One size may be
// -1. Without sizes the parts are equal or, with attr `uneven`, rounded up so
// that the last is smaller.
extern const Op kSplit;

// Slicing. The bounds may change from run to run at little cost.

// (x, starts, ends, [axes], [steps]) -> x[start:end:step] along each axis.
// Negative bounds count from the end, and all are clamped. Absent or empty
// axes are 0, 1, ...; absent or empty steps are 1.
extern const Op kSlice;
// (x, begin, size) -> that block, which must lie inside x. A size of -1 reaches
// the end.
extern const Op kBlock;
// (x, begin, end, strides) -> x[...] as in NumPy, with one subscript for each
// position of the vectors. Attrs, with a bit for each subscript: begin_mask and
// end_mask (the bound is left out), ellipsis_mask, new_axis_mask, shrink_mask
// (the subscript is the single index `begin`).
extern const Op kStridedSlice;
// (x, begin, end, strides, value) -> x with that slice replaced by the value,
// which is broadcast. The attrs are those of StridedSlice.
extern const Op kStridedUpdate;

// Reordering.

// (x, [perm]) -> y, where axis i of y is axis perm[i] of x. Without a perm the
// axes are reversed.
extern const Op kTranspose;
// (x, axes) -> x reversed along those axes.
extern const Op kReverse;
// (x, lengths) -> x with the first lengths[b] steps of each batch entry b
// reversed. Attrs: batch_axis, time_axis.
extern const Op kReverseSequence;
// (x, shifts, axes) -> x rotated towards higher indices.
extern const Op kRoll;

enum class PadMode {
  kConstant,
  kReflect,    // cb|abc|ba
  kSymmetric,  // ba|abc|cb
  kEdge,       // aa|abc|cc
  kWrap,       // bc|abc|ab
};
// (x, pads[n,2], [value of one element], [axes[n]]) -> x with pads[i] elements
// before and after each axis; negative pads first crop. The value defaults to
// zero, and the axes to all. Attrs: mode, a PadMode; strict, to refuse negative
// pads and mirrors that are wider than x.
extern const Op kPad;

// (x[n,h,w,c]) -> [n,h*block,w*block,c/block^2]. Attrs: block; channels_first,
// for [n,c,h,w]; channel_major, if c is ordered (channel, row, column) rather
// than (row, column, channel).
extern const Op kDepthToSpace;
// The inverse, with the same attrs.
extern const Op kSpaceToDepth;
// (x[n,space...,rest...], block[m], pads[m,2]) -> x padded with zeros, with the
// positions inside each block moved to the front of the batch axis.
extern const Op kSpaceToBatch;
// (x, block[m], crops[m,2]) -> the inverse.
extern const Op kBatchToSpace;

// Indexing. An index out of range fails the run. With attr `negative`, negative
// indices count from the end.

// (x, indices) -> x.shape[:axis] + indices.shape[batch_dims:] +
// x.shape[axis+1:]. Attrs: axis = 0; batch_dims = 0, the leading dimensions
// that both share (negative counts from the rank of the indices); negative.
extern const Op kGather;
// (x, indices[...,k]) -> indices.shape[:-1] + x.shape[batch_dims+k:]. Attrs:
// batch_dims = 0, negative.
extern const Op kGatherNd;
// (x, indices of the same rank) -> y[i][j] = x[indices[i][j]][j] for axis 0,
// and so on. Attrs: axis = 0, negative.
extern const Op kGatherElements;

// How an update meets the element in its place. Updates apply in order.
enum class ScatterMode { kAssign, kAdd, kSubtract, kMultiply, kMin, kMax };
// (x, indices[...,k], updates) -> x, updated where GatherNd would read. Attrs:
// mode, a ScatterMode; negative.
extern const Op kScatterNd;
// (x, indices, updates) -> x, updated where GatherElements would read. Attrs:
// axis = 0, mode, negative.
extern const Op kScatterElements;

// (x, partitions) -> attr `num_outputs` tensors, where the p-th holds the
// slices of x whose partition is p.
extern const Op kPartition;
// (n index tensors, n data tensors) -> y, with y[indices[m][i]] = data[m][i].
// Later ones win, and rows that none names are zero.
extern const Op kStitch;

// Searching.

// (x) -> int64[count, rank], the positions of the elements that are not zero.
extern const Op kNonZero;
// (x) -> (the distinct slices along attr `axis`, for each slice of x its
// position among them, their counts, where in x each first occurs). Without an
// axis, x is flattened. Attrs: sorted, rather than in order of first
// occurrence; dtype = int64, of the last three.
extern const Op kUnique;
// (x[n], y[m]) -> (the elements of x that are not in y, their positions). Attr:
// dtype = int64, of the positions.
extern const Op kSetDifference;

// Matrices, in the last two dimensions. Diagonal d has column - row = d.

// (x, low, high) -> x with zeros outside diagonals low to high, inclusive.
extern const Op kBand;
// (x, k, padding) -> diagonal k as [..., length] or, for k = [low, high] with
// low < high, diagonals high down to low as [..., count, length]. Short ones
// are padded on the right. Attrs: right_align_upper, right_align_lower, to pad
// those above or below the main diagonal on the left.
extern const Op kDiagonals;
// (x, diagonals, k) -> x with those diagonals replaced. The same attrs.
extern const Op kSetDiagonals;
// (diagonals, k, rows, columns, padding) -> matrices with those diagonals. A
// size of -1 is the smallest that fits; two give a square. The same attrs.
extern const Op kFromDiagonals;

// Random numbers. These ops are stateful and need the attr that RandomStream
// makes. Equal seeds give equal sequences of results, and 0 an arbitrary one.
Attr RandomStream(uint64_t seed);

// (shape, [low, high]) -> attr `dtype` in [low, high), by default [0, 1).
extern const Op kRandomUniform;
// (shape) -> attr `dtype`, of mean 0 and deviation 1. Attr: truncated, to stay
// within two deviations.
extern const Op kRandomNormal;
// (logits[batch,classes], count) -> [batch,count] classes. Attr: dtype = int64.
extern const Op kRandomCategorical;

// The same three without a stream. A last input, uint64[3], holds the key and
// the counter of a Philox-4x32-10 generator, and so decides the result.
extern const Op kSeededUniform;
extern const Op kSeededNormal;
extern const Op kSeededCategorical;
// (seed[2]) -> such a key and counter.
extern const Op kScrambleSeed;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_ARRAY_ARRAY_H_
