#ifndef KERNELS_LINALG_CACHE_PASS_H_
#define KERNELS_LINALG_CACHE_PASS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/kernel.h"
#include "kernels/simd/row_product.h"

namespace sluice {

// The products of one decoding step with its cached keys, or values.
//
// They wait for memory, which is fastest when read in order. So neighbouring
// heads go through a piece of the keys together, and threads divide the pieces.
struct CachePass {
  static constexpr int64_t kKeys = 32;  // in a piece
  // For each head.
  static constexpr double kNsPerFloat = 0.15;

  using Whole = absl::FunctionRef<simd::RowProductArgs(int64_t head)>;
  // Cuts all of a product but its B down to `count` keys from `key` on.
  using Cut = absl::FunctionRef<void(simd::RowProductArgs&, int64_t key,
                                     int64_t count)>;

  void Run(const KernelContext& context, Whole whole, Cut cut) const;

  int64_t heads;
  int64_t keys;
  // A head has `length` floats of B for a key, `stride` after those for the
  // last.
  int64_t stride;
  int64_t length;
};

}  // namespace sluice

#endif  // KERNELS_LINALG_CACHE_PASS_H_
