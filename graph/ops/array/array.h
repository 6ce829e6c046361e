// Ops that describe, make and rearrange tensors without doing arithmetic.
//
// Unless it says otherwise, an op takes every dtype, strings included. Shapes,
// axes and indices are of any integer dtype, and a negative axis counts from
// the end. A list of axes or sizes may also be a scalar. Inputs in [brackets]
// are optional.

#ifndef GRAPH_OPS_ARRAY_ARRAY_H_
#define GRAPH_OPS_ARRAY_ARRAY_H_

#include <cstdint>
#include <optional>

#include "graph/op.h"

namespace sluice::ops {

// Describing, in int32 or int64. The rules give the value as soon as it is
// known.

// (x) -> its dimensions.
struct ShapeAttrs {
  DType dtype = DType::kInt64;
  // Clamped as in Python.
  int64_t start = 0;
  std::optional<int64_t> end;
};
extern const OpWith<ShapeAttrs> kShape;

// (x) -> the number of its elements.
struct SizeAttrs {
  DType dtype = DType::kInt64;
};
extern const OpWith<SizeAttrs> kSize;

// (x) -> its rank.
extern const OpWith<SizeAttrs> kRank;

// (shape, shape) -> the shape that both broadcast to, in their dtype.
extern const Op kBroadcastShapes;

// Views.

// (x, shape) -> x in that shape, where one dimension may be -1.
struct ReshapeAttrs {
  // 0 stands for the dimension of x at the same position.
  bool copy_zeros = false;
};
extern const OpWith<ReshapeAttrs> kReshape;

// (x) -> a matrix whose rows span the dimensions before `axis`.
struct FlattenAttrs {
  int64_t axis = 0;  // in [-rank, rank]
};
extern const OpWith<FlattenAttrs> kFlatten;

// (x, [axes]) -> x without those dimensions, which must be 1. With no axes, or
// an empty list, without every dimension that is 1.
extern const Op kSqueeze;
// (x, axes) -> x with new dimensions of 1 at those positions of the result.
extern const Op kExpandDims;

// (x) -> x, which must have `shape`.
struct ExpectShapeAttrs {
  Shape shape;  // -1 stands for any dimension
};
extern const OpWith<ExpectShapeAttrs> kExpectShape;

// Whether it is one of the five above, which view x whatever its sizes are.
bool IsReshape(const Op& op);

// (x) -> its bytes as `dtype`. A narrower dtype adds a last dimension and
// a wider one removes it: float32[n,2] becomes complex64[n], and back.
struct BitcastAttrs {
  DType dtype = DType::kUnknown;
};
extern const OpWith<BitcastAttrs> kBitcast;

// Making.

// (shape, value of one element) -> a tensor full of that value.
extern const Op kFill;

// (start, limit, delta) -> start, start + delta, ... short of limit.
struct RangeAttrs {
  // Fail, rather than be empty, if delta leads away from limit.
  bool strict = false;
};
extern const OpWith<RangeAttrs> kRange;

// (x, shape) -> x repeated to that shape.
struct BroadcastToAttrs {
  bool two_way = false;  // the shape broadcasts against x as well
};
extern const OpWith<BroadcastToAttrs> kBroadcastTo;

// (x, multiples) -> x repeated that many times along each axis.
extern const Op kTile;

// (indices, depth, on, off) -> `on` at each index along a new axis and `off`
// elsewhere. An index out of range selects nothing.
struct OneHotAttrs {
  int64_t axis = -1;
  bool negative = false;  // negative indices count from the end
};
extern const OpWith<OneHotAttrs> kOneHot;

// Joining and cutting.

// (x...) -> them joined along `axis`.
struct ConcatAttrs {
  int64_t axis = 0;
  // Ignore the shapes of inputs that are 0 along the axis, or empty vectors.
  bool skip_empty = false;
  bool outlives_run = false;  // for Append: the result is kept as state
};
extern const OpWith<ConcatAttrs> kConcat;

// A Concat of two plain tensors, the first of which is mostly an earlier result
// of its own. If all dimensions before the axis are 1, that is not copied.
extern const OpWith<ConcatAttrs> kAppend;

// (x...) -> them joined along a new `axis`.
struct StackAttrs {
  int64_t axis = 0;
};
extern const OpWith<StackAttrs> kStack;

// (x) -> its `num_outputs` slices along `axis`, without that axis.
struct UnstackAttrs {
  int64_t axis = 0;
  int64_t num_outputs = 0;
};
extern const OpWith<UnstackAttrs> kUnstack;

// (x, [sizes]) -> its parts along `axis`. One size may be -1. Without sizes the
// parts are equal.
struct SplitAttrs {
  int64_t axis = 0;
  int64_t num_outputs = 0;
  bool uneven = false;  // round equal parts up, so that the last is smaller
};
extern const OpWith<SplitAttrs> kSplit;

// Slicing. The bounds may change from run to run at little cost.

// (x, starts, ends, [axes], [steps]) -> x[start:end:step] along each axis.
// Negative bounds count from the end, and all are clamped. Absent or empty
// axes are 0, 1, ...; absent or empty steps are 1.
extern const Op kSlice;
// (x, begin, size) -> that block, which must lie inside x. A size of -1 reaches
// the end.
extern const Op kBlock;

// (x, begin, end, strides) -> x[...] as in NumPy, with one subscript for each
// position of the vectors, and for each a bit in the masks.
struct StridedSliceAttrs {
  int64_t begin_mask = 0;  // the bound is left out
  int64_t end_mask = 0;    // likewise
  int64_t ellipsis_mask = 0;
  int64_t new_axis_mask = 0;
  int64_t shrink_mask = 0;  // the subscript is the single index `begin`
};
extern const OpWith<StridedSliceAttrs> kStridedSlice;

// (x, begin, end, strides, value) -> x with that slice replaced by the value,
// which is broadcast.
extern const OpWith<StridedSliceAttrs> kStridedUpdate;

// Reordering.

// (x, [perm]) -> y, where axis i of y is axis perm[i] of x. Without a perm the
// axes are reversed.
extern const Op kTranspose;
// (x, axes) -> x reversed along those axes.
extern const Op kReverse;

// (x, lengths) -> x with the first lengths[b] steps of each batch entry b
// reversed.
struct ReverseSequenceAttrs {
  int64_t batch_axis = 0;
  int64_t time_axis = 0;
};
extern const OpWith<ReverseSequenceAttrs> kReverseSequence;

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
// zero, and the axes to all.
struct PadAttrs {
  PadMode mode = PadMode::kConstant;
  // Refuse negative pads, and mirrors that are wider than x.
  bool strict = false;
};
extern const OpWith<PadAttrs> kPad;

// (x[n,h,w,c]) -> [n,h*block,w*block,c/block^2].
struct DepthToSpaceAttrs {
  int64_t block = 0;
  bool channels_first = false;  // for [n,c,h,w]
  // c is ordered (channel, row, column) rather than (row, column, channel).
  bool channel_major = false;
};
extern const OpWith<DepthToSpaceAttrs> kDepthToSpace;

// The inverse.
extern const OpWith<DepthToSpaceAttrs> kSpaceToDepth;

// (x[n,space...,rest...], block[m], pads[m,2]) -> x padded with zeros, with the
// positions inside each block moved to the front of the batch axis.
extern const Op kSpaceToBatch;
// (x, block[m], crops[m,2]) -> the inverse.
extern const Op kBatchToSpace;

// Indexing. An index out of range fails the run. With `negative`, negative
// indices count from the end.

// (x, indices) -> x.shape[:axis] + indices.shape[batch_dims:] +
// x.shape[axis+1:].
struct GatherAttrs {
  int64_t axis = 0;
  // The leading dimensions that both share. A negative number counts from the
  // rank of the indices.
  int64_t batch_dims = 0;
  bool negative = false;
};
extern const OpWith<GatherAttrs> kGather;

// (x, indices[...,k]) -> indices.shape[:-1] + x.shape[batch_dims+k:].
struct GatherNdAttrs {
  int64_t batch_dims = 0;
  bool negative = false;
};
extern const OpWith<GatherNdAttrs> kGatherNd;

// (x, indices of the same rank) -> y[i][j] = x[indices[i][j]][j] for axis 0,
// and so on.
struct GatherElementsAttrs {
  int64_t axis = 0;
  bool negative = false;
};
extern const OpWith<GatherElementsAttrs> kGatherElements;

// How an update meets the element in its place. Updates apply in order.
enum class ScatterMode { kAssign, kAdd, kSubtract, kMultiply, kMin, kMax };
// (x, indices[...,k], updates) -> x, updated where GatherNd would read.
struct ScatterNdAttrs {
  ScatterMode mode = ScatterMode::kAssign;
  bool negative = false;
};
extern const OpWith<ScatterNdAttrs> kScatterNd;

// (x, indices, updates) -> x, updated where GatherElements would read.
struct ScatterElementsAttrs {
  int64_t axis = 0;
  ScatterMode mode = ScatterMode::kAssign;
  bool negative = false;
};
extern const OpWith<ScatterElementsAttrs> kScatterElements;

// (x, partitions) -> tensors, of which the p-th holds the slices of x whose
// partition is p.
struct PartitionAttrs {
  int64_t num_outputs = 0;
};
extern const OpWith<PartitionAttrs> kPartition;

// (n index tensors, n data tensors) -> y, with y[indices[m][i]] = data[m][i].
// Later ones win, and rows that none names are zero.
extern const Op kStitch;

// Searching.

// (x) -> int64[count, rank], the positions of the elements that are not zero.
extern const Op kNonZero;

// (x) -> (the distinct slices along `axis`, for each slice of x its position
// among them, their counts, where in x each first occurs).
struct UniqueAttrs {
  std::optional<int64_t> axis;  // without one, x is flattened
  bool sorted = false;          // rather than in order of first occurrence
  DType dtype = DType::kInt64;  // of the last three results
};
extern const OpWith<UniqueAttrs> kUnique;

// (x[n], y[m]) -> (the elements of x that are not in y, their positions).
struct SetDifferenceAttrs {
  DType dtype = DType::kInt64;  // of the positions
};
extern const OpWith<SetDifferenceAttrs> kSetDifference;

// Matrices, in the last two dimensions. Diagonal d has column - row = d.

// (x, low, high) -> x with zeros outside diagonals low to high, inclusive.
extern const Op kBand;

// (x, k, padding) -> diagonal k as [..., length] or, for k = [low, high] with
// low < high, diagonals high down to low as [..., count, length]. Short ones
// are padded on the right.
struct DiagonalsAttrs {
  // Pad those above, or below, the main diagonal on the left instead.
  bool right_align_upper = false;
  bool right_align_lower = false;
};
extern const OpWith<DiagonalsAttrs> kDiagonals;

// (x, diagonals, k) -> x with those diagonals replaced.
extern const OpWith<DiagonalsAttrs> kSetDiagonals;

// (diagonals, k, rows, columns, padding) -> matrices with those diagonals. A
// size of -1 is the smallest that fits; two give a square.
extern const OpWith<DiagonalsAttrs> kFromDiagonals;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_ARRAY_ARRAY_H_
