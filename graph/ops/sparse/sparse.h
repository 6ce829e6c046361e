// Sparse and ragged tensors, each of which is a few dense ones.
//
// A *sparse* tensor is int64 indices[n,rank], values[n] and an int64
// shape[rank]. A *ragged* tensor is values and one vector of splits for each
// ragged axis, outermost first: row i is items [splits[i], splits[i+1]) of the
// next level. Splits are int32 or int64, ascend from 0 and are checked.

#ifndef GRAPH_OPS_SPARSE_SPARSE_H_
#define GRAPH_OPS_SPARSE_SPARSE_H_

#include <cstdint>
#include <string>

#include "graph/op.h"

namespace sluice {

// For shape rules: the number of rows that `splits` describes, and the value of
// an input that is one count. Both may be kUnknownDim.
absl::StatusOr<int64_t> RowsOfSplits(const TensorInfo& splits);
absl::StatusOr<int64_t> CountInput(const ShapeContext& context, int input,
                                   const char* what);

namespace ops {

// (indices, shape, values, default) -> the dense tensor. Indices may be of any
// integer dtype and, for rank 1, a vector or a scalar; values may be a scalar.
struct SparseToDenseAttrs {
  bool ordered = false;  // refuse indices that do not strictly ascend
};
extern const OpWith<SparseToDenseAttrs> kSparseToDense;

// (indices, values, shape, default) -> (indices, values, which rows were empty,
// where each entry went). Entries are grouped by row, and an empty row gets the
// default in its first place.
extern const Op kSparseFillEmptyRows;

// (indices, shape, new shape with at most one -1) -> (indices, shape).
extern const Op kSparseReshape;

// (indices) -> the int64 order that sorts the entries, row-major and stably.
extern const Op kSparseOrder;

// (indices, shape, start, size) -> (indices, shape, the int64 positions of the
// entries kept): the part of the tensor inside that block.
extern const Op kSparseSlice;

enum class Combiner { kSum, kMean, kSqrtN };
// (float table, rows, sorted ids, [count]) -> y, where y[s] combines each
// table[rows[i]] with ids[i] == s, or is 0. Without a count, y ends at the last
// id.
struct EmbeddingBagAttrs {
  Combiner combiner = Combiner::kSum;
};
extern const OpWith<EmbeddingBagAttrs> kEmbeddingBag;

// (splits...) -> (the indices of the values, the shape that holds them).
extern const Op kRaggedIndices;

// (values, default, shape, splits...) -> the dense tensor, cut or padded to
// `shape`, in which -1, or the scalar -1, stands for the size that fits. The
// default is one element or one item of the values.
extern const Op kRaggedToDense;

// (starts, limits, deltas), scalars or vectors -> (splits, values): a range in
// each row.
struct RaggedRangeAttrs {
  DType dtype = DType::kInt64;  // of the splits
};
extern const OpWith<RaggedRangeAttrs> kRaggedRange;

// (splits, rows[n]) -> (the splits of those rows, the int64 positions of their
// items).
extern const Op kRaggedSelect;

// (values, splits, values, splits...), integers or strings -> (values, int64
// splits): in each row, every way to take one value from each input, joined
// with the separator.
struct RaggedCrossAttrs {
  std::string separator;
  // Give int64 fingerprints instead, which start from `key`, modulo `buckets`
  // unless it is 0.
  bool hashed = false;
  int64_t key = 0;
  int64_t buckets = 0;
};
extern const OpWith<RaggedCrossAttrs> kRaggedCross;

}  // namespace ops
}  // namespace sluice

#endif  // GRAPH_OPS_SPARSE_SPARSE_H_
