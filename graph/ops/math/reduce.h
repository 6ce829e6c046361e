// Ops that combine elements along axes: reductions, scans, sorting, segments
// and histograms.
//
// A negative axis counts from the end. Axes, counts and ids are int32 or int64.

#ifndef GRAPH_OPS_MATH_REDUCE_H_
#define GRAPH_OPS_MATH_REDUCE_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// (x[, axes]) -> y. `axes` is a scalar or a vector; one may be named twice.
// Without it, all axes are reduced.
//
// Over no elements, the result is the identity (-inf for Max of floats), and
// NaN for Mean of floats. Mean of integers rounds towards zero. Max and Min
// give NaN if there is one, and also take bool. All and Any take only bool.
struct ReduceAttrs {
  bool keep_dims = false;
  bool empty_is_all = false;   // an empty `axes` reduces all, rather than none
  bool zero_if_empty = false;  // the Mean of no floats is 0
};
extern const OpWith<ReduceAttrs> kReduceSum;
extern const OpWith<ReduceAttrs> kReduceMean;
extern const OpWith<ReduceAttrs> kReduceProd;
extern const OpWith<ReduceAttrs> kReduceMax;
extern const OpWith<ReduceAttrs> kReduceMin;
extern const OpWith<ReduceAttrs> kReduceAll;
extern const OpWith<ReduceAttrs> kReduceAny;

// The axes that such a node reduces, one bit each. `axes` is null if absent.
absl::StatusOr<uint32_t> ReducedAxes(const ReduceAttrs& attrs,
                                     const Tensor* axes, int rank);

// (x, axis) -> the position of the extreme along an axis that is not empty.
// `axis` has one element.
struct ArgMaxAttrs {
  DType dtype = DType::kInt64;
  bool keep_dims = false;
  bool last = false;  // ties go to the last position rather than the first
};
extern const OpWith<ArgMaxAttrs> kArgMax;
extern const OpWith<ArgMaxAttrs> kArgMin;

// (x, axis) -> running totals. `axis` has one element.
struct CumSumAttrs {
  bool exclusive = false;
  bool reverse = false;
};
extern const OpWith<CumSumAttrs> kCumSum;
extern const OpWith<CumSumAttrs> kCumProd;

// (float x, axis) -> log(CumSum(exp(x))), without overflow on the way.
extern const Op kLogCumSumExp;

// (x, k) -> (values, their positions), best first, and the lower position first
// among equals. `k` has one element.
struct TopKAttrs {
  int64_t axis = -1;
  bool largest = true;
  DType dtype = DType::kInt64;  // of the positions
};
extern const OpWith<TopKAttrs> kTopK;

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
// are left out; a negative one fails.
struct BincountAttrs {
  bool binary = false;  // give only 0 or 1
  // Count each row of a matrix apart, giving [rows, size]. A vector is counted
  // as without it.
  bool by_row = false;
};
extern const OpWith<BincountAttrs> kBincount;

// (sorted, values) -> for each value, how many elements of `sorted` come before
// it. Either `sorted` is a vector and values has any shape, or both are
// matrices, searched row by row.
struct SearchSortedAttrs {
  // Count equal elements too, which puts values into buckets.
  bool right = false;
  DType dtype = DType::kInt64;
};
extern const OpWith<SearchSortedAttrs> kSearchSorted;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_MATH_REDUCE_H_
