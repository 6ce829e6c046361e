// Matrix products and determinants.

#ifndef GRAPH_OPS_LINALG_MATMUL_H_
#define GRAPH_OPS_LINALG_MATMUL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "graph/op.h"
#include "graph/ops/linalg/epilogue.h"

namespace sluice::ops {

// (a, b) -> NumPy's matmul: leading dimensions broadcast, and a 1-D operand is
// a row (a) or a column (b) whose added dimension is dropped again.
// Takes floats, complex numbers, and 32- and 64-bit integers, which wrap.
struct MatMulAttrs {
  PlacedEpilogue placed_epilogue() const { return {epilogue, 2}; }

  // These swap the last two dimensions, if there are two.
  bool transpose_a = false;
  bool transpose_b = false;
  // Unless empty, Transposes that come before that.
  Shape perm_a;
  Shape perm_b;
  EpilogueAttrs epilogue;
};
extern const OpWith<MatMulAttrs> kMatMul;

// (float [..., n, n]) -> [...].
extern const Op kDeterminant;

// For the rules of ops that multiply matrices: `info` transposed, unless `perm`
// is empty, and the MatMul of two operands.
absl::StatusOr<TensorInfo> PermutedType(const TensorInfo& info,
                                        absl::Span<const int64_t> perm);
absl::StatusOr<TensorInfo> ProductType(const TensorInfo& a, const TensorInfo& b,
                                       DType dtype);

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_MATMUL_H_
