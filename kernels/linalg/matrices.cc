#include "kernels/linalg/matrices.h"

#include <algorithm>
#include <utility>

#include "graph/tensor/tensor_util.h"

namespace sluice {

Matrices Matrices::Of(const Shape& dims, absl::Span<const int64_t> perm,
                      Vector vector) {
  const int rank = static_cast<int>(dims.size());
  Matrices result;
  if (rank < 2) {
    result.columns = result.row_stride = NumElements(dims);
    if (vector == Vector::kColumn) result.Transpose();
    return result;
  }
  // An empty tensor has no addresses to step through.
  Shape strides(rank, NumElements(dims) == 0 ? 0 : 1);
  for (int i = rank - 1; i > 0; --i) strides[i - 1] = strides[i] * dims[i];
  for (int i = 0; i < rank; ++i) {
    const int64_t axis = perm.empty() ? i : perm[i];
    if (i == rank - 1) {
      result.columns = dims[axis];
      result.column_stride = strides[axis];
    } else if (i == rank - 2) {
      result.rows = dims[axis];
      result.row_stride = strides[axis];
    } else {
      result.batch.push_back(dims[axis]);
      result.batch_strides.push_back(strides[axis]);
    }
  }
  return result;
}

void Matrices::Transpose() {
  std::swap(rows, columns);
  std::swap(row_stride, column_stride);
}

void Matrices::BroadcastTo(const Shape& dims) {
  for (int i = 0; i < batch.size(); ++i) {
    if (batch[i] == 1) batch_strides[i] = 0;
  }
  batch_strides.insert(batch_strides.begin(), dims.size() - batch.size(), 0);
  batch = dims;
}

bool Matrices::MergeBatchIntoRows() {
  int64_t all_rows = rows;
  int64_t stride = row_stride;
  for (int i = static_cast<int>(batch.size()) - 1; i >= 0; --i) {
    if (batch[i] == 1) continue;
    if (all_rows == 1) stride = batch_strides[i];
    if (batch_strides[i] != all_rows * stride) return false;
    all_rows *= batch[i];
  }
  rows = all_rows;
  row_stride = stride;
  batch.clear();
  batch_strides.clear();
  return true;
}

int64_t Matrices::count() const { return NumElements(batch); }

int64_t Matrices::Offset(int64_t index) const {
  int64_t offset = 0;
  for (size_t i = batch.size(); index > 0; index /= batch[i]) {
    --i;
    offset += index % batch[i] * batch_strides[i];
  }
  return offset;
}

Shape CommonBatch(const Shape& a, const Shape& b) {
  Shape common = a.size() > b.size() ? a : b;
  const Shape& other = a.size() > b.size() ? b : a;
  for (size_t i = 1; i <= other.size(); ++i) {
    int64_t& dim = common[common.size() - i];
    if (dim == 1) dim = other[other.size() - i];
  }
  return common;
}

void CopyToDenseRows(const float* data, const Matrices& from, float* to) {
  constexpr int64_t kCacheLineFloats = 16;
  for (int64_t left = 0; left < from.columns; left += kCacheLineFloats) {
    const int64_t right = std::min(left + kCacheLineFloats, from.columns);
    for (int64_t i = 0; i < from.rows; ++i) {
      for (int64_t j = left; j < right; ++j) {
        to[i * from.columns + j] =
            data[i * from.row_stride + j * from.column_stride];
      }
    }
  }
}

}  // namespace sluice
