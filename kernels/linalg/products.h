// What the kernels built on matrix products share: costs, epilogues, packed
// weights, and the division of a product among threads.

#ifndef KERNELS_LINALG_PRODUCTS_H_
#define KERNELS_LINALG_PRODUCTS_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "graph/ops/linalg/epilogue.h"
#include "kernels/kernel.h"
#include "kernels/simd/gemm.h"

namespace sluice {

using simd::CeilDiv;

// The time of a float32 product on one core, roughly.
double ProductNs(int64_t rows, int64_t depth, int64_t columns);

// The operands of a node's epilogue in one run.
simd::Epilogue BindEpilogue(const ops::PlacedEpilogue& epilogue,
                            const KernelContext& context);
// The Kernel::in_place of a kernel that may overwrite its residual.
uint32_t ResidualMask(const ops::PlacedEpilogue& epilogue);

// `count` float32 matrices, one after another once packed.
struct WeightSet {
  int64_t PackedSize() const {
    return simd::PackedSize(layout.taps * layout.depth, layout.columns);
  }

  simd::WeightLayout layout;
  int64_t count = 1;
  // Matrix i starts at element i / inner * outer_stride + i % inner * stride.
  int64_t stride = 0;
  int64_t inner = INT64_MAX;
  int64_t outer_stride = 0;
};

// Input 1 of a node, packed once if it is constant and else in every run.
class PackedWeights {
 public:
  PackedWeights(const PrepareContext& context, const WeightSet& set,
                int input = 1);

  // The first matrix, which lasts as long as `scratch` does.
  absl::StatusOr<const float*> Get(const KernelContext& context,
                                   Tensor& scratch) const;
  // Floats from one matrix to the next.
  int64_t size() const { return size_; }

 private:
  WeightSet set_;
  int input_;
  int64_t size_;
  std::optional<PackedInput> constant_;
};

// Packs all of `set`, with `size` floats from one matrix to the next.
void PackWeightSet(const float* weights, const WeightSet& set, int64_t size,
                   float* packed);

// A product, for ForEachBlock.
struct ProductSize {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t panel_columns = 0;
  double cost_ns = 0;
};

// Covers the result with blocks, on several threads if that is worth it.
void ForEachBlock(const KernelContext& context, const ProductSize& size,
                  absl::FunctionRef<void(const simd::GemmBlock&)> multiply);

// Cuts `block` into bands of at most `rows` rows, and visits them in order.
void ForEachBand(const simd::GemmBlock& block, int64_t rows,
                 absl::FunctionRef<void(const simd::GemmBlock&)> visit);

// Computes the first `rows` rows of the product.
void ParallelGemm(const KernelContext& context, const simd::GemmArgs& args,
                  int64_t rows);

}  // namespace sluice

#endif  // KERNELS_LINALG_PRODUCTS_H_
