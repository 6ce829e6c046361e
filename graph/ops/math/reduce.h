// Ops that combine elements along axes: reductions, scans, normalisations,
// sorting, segments and histograms.
//
// A negative axis counts from the end. Axes, counts and ids are int32 or int64.
// Attributes with a default may be left out.

#ifndef GRAPH_OPS_MATH_REDUCE_H_
#define GRAPH_OPS_MATH_REDUCE_H_

#include "graph/op.h"

namespace sluice::ops {

// (x[, axes]) -> y. `axes` is a scalar or a vector; one may be named twice.
// Without it, all axes are reduced. Attrs: keep_dims = false; empty_is_all =
// false, so an empty `axes` reduces none.
//
// Over no elements, the result is the identity (-inf for Max of floats), and
// NaN for Mean of floats, or 0 with attr zero_if_empty. Mean of integers rounds
// towards zero. Max and Min give NaN if there is one, and also take bool. All
// and Any take only bool.
extern const Op kReduceSum;
extern const Op kReduceMean;
extern const Op kReduceProd;
extern const Op kReduceMax;
extern const Op kReduceMin;
extern const Op kReduceAll;
extern const Op kReduceAny;

// The axes that such a node reduces, one bit each. `axes` is null if absent.
absl::StatusOr<uint32_t> ReducedAxes(const Attrs& attrs, const Tensor* axes,
                                     int rank);

// (x, axis) -> the position of the extreme along an axis that is not empty.
// `axis` has one element. Attrs: dtype = int64; keep_dims = false; last =
// false, to break ties for the last position rather than the first.
extern const Op kArgMax;
extern const Op kArgMin;

// (x, axis) -> running totals. `axis` has one element. Attrs: exclusive =
// false, reverse = false.
extern const Op kCumSum;
extern const Op kCumProd;

// (float x) -> y. Attrs: axis = -1; to_end = false, to treat all the axes from
// `axis` on as one.
extern const Op kSoftmax;
extern const Op kLogSoftmax;

// (float x[, scale[, bias]]) -> (x - mean) / sqrt(variance + epsilon) * scale +
// bias, with the moments taken over all the axes from `axis` on. Scale and bias
// broadcast to the shape of x, so instance and group normalisation are a
// Reshape away. Attrs: axis = -1; epsilon; rms = false, to take the mean as 0.
extern const Op kLayerNorm;

// (float x) -> x / (bias + alpha * s) ^ beta, where s sums the squares of
// positions [i - before, i + after] along an axis. Attrs: axis = -1; before,
// after, bias, alpha, beta.
extern const Op kLocalResponseNorm;

// (x, k) -> (values, their positions), best first, and the lower position first
// among equals. `k` has one element. Attrs: axis = -1; largest = true; dtype =
// int64, of the positions.
extern const Op kTopK;

// (data, ids[, count]) -> y, where y[s] combines each data[i] with ids[i] == s.
//
// With `count`, y has that many rows, the shape of ids is any prefix of that of
// data, negative ids are left out, and an empty segment holds the identity: the
// lowest finite value for Max, the highest for Min, 0 for Mean.
//
// Without it, ids is a sorted vector with no negative element, y ends at the
// last id, and an empty segment holds 0, or 1 for Prod.
extern const Op kSegmentSum;
extern const Op kSegmentMean;
extern const Op kSegmentProd;
extern const Op kSegmentMax;
extern const Op kSegmentMin;

// (integer values, size, weights) -> [size] totals in the dtype of weights,
// which is shaped like values, or empty for weights of 1. Values from `size` on
// are left out; a negative one fails. Attrs: binary = false, to give only 0 or
// 1; by_row = false, to count each row of a matrix apart, giving [rows, size]
// (a vector is counted as without it).
extern const Op kBincount;

// (sorted, values) -> for each value, how many elements of `sorted` come before
// it. Either `sorted` is a vector and values has any shape, or both are
// matrices, searched row by row. Attrs: right = false, to count equal elements
// too, which puts values into buckets; dtype = int64.
extern const Op kSearchSorted;

// (float [..., n, n]) -> [...].
extern const Op kDeterminant;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_MATH_REDUCE_H_
