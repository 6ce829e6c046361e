// The inner loops of element-wise ops. Each op has one short function for each
// dtype, which knows nothing of shapes or threads.

#ifndef KERNELS_MATH_ROWS_H_
#define KERNELS_MATH_ROWS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "graph/op.h"
#include "kernels/simd/elementwise.h"

namespace sluice {

using simd::Parameters;
using simd::Row;
using simd::Rows;

// One line of a table of portable rows.
struct RowEntry {
  const Op* op;
  Row (*find)(DType);  // null if the line does not cover that dtype
  double element_ns;
};

absl::Span<const RowEntry> UnaryRowTable();
absl::Span<const RowEntry> BinaryRowTable();

// The fastest rows of an op of one or two inputs of `dtype`, which its shape
// rule has passed and which is not float16. Given a `length`, they may ignore
// n.
Rows FindRows(const Op& op, DType dtype, int64_t length = simd::kAnyLength);

// Converts between plain dtypes as Cast does.
Row FindCastRow(DType from, DType to);

// Divides `n` numbers by a positive count, integers towards zero.
void DivideByCount(DType dtype, void* data, int64_t n, int64_t count);

// Element `index` of an array whose elements take `size` bytes.
inline const char* At(const void* data, int64_t index, size_t size) {
  return static_cast<const char*>(data) + index * size;
}
inline char* At(void* data, int64_t index, size_t size) {
  return static_cast<char*>(data) + index * size;
}

}  // namespace sluice

#endif  // KERNELS_MATH_ROWS_H_
