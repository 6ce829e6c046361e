// Tensors seen as batches of strided matrices, so that broadcasting and
// transposing move no data.

#ifndef KERNELS_LINALG_MATRICES_H_
#define KERNELS_LINALG_MATRICES_H_

#include <cstdint>

#include "absl/types/span.h"
#include "kernels/simd/gemm.h"
#include "sluice/tensor.h"

namespace sluice {

// Strides and offsets are in elements.
struct Matrices {
  // What a 1-D tensor stands for.
  enum class Vector : uint8_t { kRow, kColumn };

  // A dense tensor of shape `dims`, transposed by `perm` unless that is empty.
  static Matrices Of(const Shape& dims, absl::Span<const int64_t> perm = {},
                     Vector vector = Vector::kRow);

  void Transpose();
  // Repeats the matrices to fill `dims`, with which `batch` must broadcast.
  void BroadcastTo(const Shape& dims);
  // Makes the batch part of the rows, if all rows are evenly spaced.
  bool MergeBatchIntoRows();

  int64_t count() const;
  // Where matrix number `index` of the batch starts.
  int64_t Offset(int64_t index) const;

  // The top of one matrix, with no batch.
  Matrices FirstRows(int64_t count) const {
    return {{}, {}, count, columns, row_stride, column_stride};
  }

  bool has_dense_rows() const { return column_stride == 1 || columns <= 1; }
  // One of the matrices as the right operand of a product.
  simd::WeightLayout AsWeights() const {
    return {.depth = rows,
            .columns = columns,
            .depth_stride = row_stride,
            .column_stride = column_stride};
  }

  Shape batch;
  Shape batch_strides;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// The batch that those of `a` and `b` broadcast to.
Shape CommonBatch(const Shape& a, const Shape& b);

// Copies the matrix of `from` that starts at `data` to dense rows.
void CopyToDenseRows(const float* data, const Matrices& from, float* to);

}  // namespace sluice

#endif  // KERNELS_LINALG_MATRICES_H_
