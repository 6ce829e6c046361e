#ifndef KERNELS_LINALG_VARYING_OPERAND_H_
#define KERNELS_LINALG_VARYING_OPERAND_H_

#include <cstdint>

#include "kernels/linalg/matrices.h"
#include "kernels/simd/gemm.h"

namespace sluice {

// A right operand that differs from one product to the next, such as keys and
// values. It is packed only if enough rows read it to pay for that, which the
// one query of a decoding step does not.
class VaryingOperand {
 public:
  VaryingOperand(const Matrices& b, int64_t rows);

  bool is_packed() const { return is_packed_; }
  int64_t scratch_size() const;

  // The GemmArgs::packed_b for the matrix that starts at `b`.
  const float* Load(const float* b, float* scratch) const;
  // A must be a RowLayout::Matrix.
  void Multiply(const simd::GemmArgs& args, int64_t rows) const;

 private:
  simd::WeightLayout layout_;
  bool is_packed_;
};

}  // namespace sluice

#endif  // KERNELS_LINALG_VARYING_OPERAND_H_
