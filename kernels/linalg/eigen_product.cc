#include "kernels/linalg/eigen_product.h"

#include <Eigen/Core>
#include <complex>

namespace sluice {
namespace {

// Eigen's blocked product allocates, and its rounding depends on how the rows
// are divided among threads, so this adds one scaled row of B at a time.
template <typename T>
void AddProductOf(const StridedProduct& p) {
  using Row = Eigen::Array<T, Eigen::Dynamic, 1>;
  using StridedRow = Eigen::Map<const Row, 0, Eigen::InnerStride<>>;
  if (p.depth == 0) return;
  const T* a = static_cast<const T*>(p.a.data) + p.a.offset;
  const T* b = static_cast<const T*>(p.b.data) + p.b.offset;
  for (int64_t i = 0; i < p.rows; ++i) {
    Eigen::Map<Row> c(static_cast<T*>(p.c) + p.c_offset + i * p.c_stride,
                      p.columns);
    for (int64_t k = 0; k < p.depth; ++k) {
      const T factor = a[i * p.a.row_stride + k * p.a.column_stride];
      const T* row = b + k * p.b.row_stride;
      if (p.b.column_stride == 1) {
        c += factor * Eigen::Map<const Row>(row, p.columns);
      } else {
        c += factor * StridedRow(row, p.columns,
                                 Eigen::InnerStride<>(p.b.column_stride));
      }
    }
  }
}

}  // namespace

AddProduct FindAddProduct(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
      return AddProductOf<double>;
    case DType::kInt32:
    case DType::kUint32:
      return AddProductOf<uint32_t>;
    case DType::kInt64:
    case DType::kUint64:
      return AddProductOf<uint64_t>;
    case DType::kComplex64:
      return AddProductOf<std::complex<float>>;
    case DType::kComplex128:
      return AddProductOf<std::complex<double>>;
    default:
      return nullptr;
  }
}

}  // namespace sluice
