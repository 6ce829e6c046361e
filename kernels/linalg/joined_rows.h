// How the runs of a gang share one pass over a product's weights. Rows are
// independent, so each run gets the bits that it would get alone.

#ifndef KERNELS_LINALG_JOINED_ROWS_H_
#define KERNELS_LINALG_JOINED_ROWS_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ops/linalg/epilogue.h"
#include "kernels/kernel.h"

namespace sluice {

using Runs = absl::Span<const KernelContext>;

// Gives a kernel whose `run` is a Product its `run_together`, which calls
// Product::Together, if the product is one that waits for its weights.
template <typename Product>
void OfferToShare(Kernel& kernel, int64_t rows, int64_t weights) {
  constexpr int64_t kMostRows = 16;
  constexpr int64_t kLeastWeights = 64 << 10;
  if (rows > kMostRows || weights < kLeastWeights) return;
  kernel.rows = rows;
  kernel.run_together = [](const Kernel& self, Runs runs) {
    return self.run.target<Product>()->Together(runs);
  };
}

// The operands of one run that stands for several.
class JoinedRun {
 public:
  // Input 0 is the rows of all of them, and the output has `columns` for each.
  // The other inputs are those of the first.
  static absl::StatusOr<JoinedRun> Of(Runs runs, int64_t depth, DType dtype,
                                      int64_t columns);

  int64_t rows() const { return output.dim(0); }
  KernelContext context() {
    return {*host_, inputs.data(), positions_, &output};
  }

  std::vector<Tensor> inputs;
  Tensor output;

 private:
  KernelHost* host_ = nullptr;
  std::vector<uint32_t> positions_;
};

// For a product of floats whose runs differ only in input 0 and the residual.
absl::Status MultiplyJoined(
    Runs runs, int64_t depth, int64_t columns,
    const ops::PlacedEpilogue& epilogue,
    absl::FunctionRef<absl::Status(const KernelContext&, int64_t rows)>
        multiply);

}  // namespace sluice

#endif  // KERNELS_LINALG_JOINED_ROWS_H_
