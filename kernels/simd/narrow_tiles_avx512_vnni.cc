#include "kernels/simd/narrow_tiles.h"

#if HWY_ARCH_X86
#include <immintrin.h>

HWY_PUSH_ATTRIBUTES(
    "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
#include "kernels/simd/isa_avx512-inl.h"
#include "kernels/simd/narrow_tiles-inl.h"
HWY_POP_ATTRIBUTES

namespace sluice::simd {

Tiles Avx512VnniTiles() {
  return WithByteTiles<Avx512<true>>("AVX-512 VNNI", Avx512Tiles());
}

}  // namespace sluice::simd
#endif
