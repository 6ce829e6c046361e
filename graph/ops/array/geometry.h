// What the rules of the array ops work out and their kernels need again.

#ifndef GRAPH_OPS_ARRAY_GEOMETRY_H_
#define GRAPH_OPS_ARRAY_GEOMETRY_H_

#include <cstdint>

#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"

namespace sluice::ops {

// The traits of most ops that rearrange a tensor.
inline constexpr uint32_t kRearranges =
    Op::kTotal | Op::kMayView | Op::kMovesElements | Op::kChecksDims;

// The number of elements in a Range.
absl::StatusOr<int64_t> RangeLength(const Tensor& start, const Tensor& limit,
                                    const Tensor& delta, bool strict);

// The permutation of a Transpose; `perm` is null if that input is absent.
absl::StatusOr<Shape> PermutationOf(const Tensor* perm, int rank);

// The pads of a Pad for every axis; `axes` is null if that input is absent.
struct AxisPads {
  Dims before;
  Dims after;
};
absl::StatusOr<AxisPads> PadsOf(DimsView pads, const Tensor* axes, int rank);

// The `batch_dims` of a Gather, counted from the front.
inline int64_t GatherBatchDims(const GatherAttrs& attrs, int index_rank) {
  return attrs.batch_dims + (attrs.batch_dims < 0 ? index_rank : 0);
}

// The diagonals that input `k` of a matrix op names.
struct DiagonalRange {
  static absl::StatusOr<DiagonalRange> Of(const Tensor& k);
  int64_t count() const { return high - low + 1; }

  int64_t low;
  int64_t high;
};

}  // namespace sluice::ops

#endif  // GRAPH_OPS_ARRAY_GEOMETRY_H_
