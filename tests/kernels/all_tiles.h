#ifndef TESTS_KERNELS_ALL_TILES_H_
#define TESTS_KERNELS_ALL_TILES_H_

#include "absl/types/span.h"
#include "kernels/simd/narrow_gemm.h"

namespace sluice::kernel_test {

// The rows of tiles that this processor runs and, on x86, the others emulated.
absl::Span<const simd::Tiles> AllTiles();

}  // namespace sluice::kernel_test

#endif  // TESTS_KERNELS_ALL_TILES_H_
