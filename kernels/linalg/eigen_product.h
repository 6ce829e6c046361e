// Matrix products in the dtypes that have no vector kernel.

#ifndef KERNELS_LINALG_EIGEN_PRODUCT_H_
#define KERNELS_LINALG_EIGEN_PRODUCT_H_

#include <cstdint>

#include "sluice/tensor.h"

namespace sluice {

// Offsets and strides are in elements. The rows of C are dense.
struct StridedProduct {
  struct Operand {
    const void* data = nullptr;
    int64_t offset = 0;
    int64_t row_stride = 0;
    int64_t column_stride = 1;
  };

  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  Operand a;
  Operand b;
  void* c = nullptr;
  int64_t c_offset = 0;
  int64_t c_stride = 0;
};

// C += A B, with each row of C computed by itself. Integers wrap.
using AddProduct = void (*)(const StridedProduct&);

// Null if the dtype has none.
AddProduct FindAddProduct(DType dtype);

// The time of one multiplication in such a product, roughly.
inline constexpr double kAddProductNs = 0.3;

}  // namespace sluice

#endif  // KERNELS_LINALG_EIGEN_PRODUCT_H_
