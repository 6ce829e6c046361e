#include "kernels/simd/narrow_tiles.h"

#if HWY_ARCH_X86
#include <immintrin.h>

HWY_PUSH_ATTRIBUTES("avx2,fma,f16c,avxvnni")
#include "kernels/simd/isa_avx2-inl.h"
#include "kernels/simd/narrow_tiles-inl.h"
HWY_POP_ATTRIBUTES

namespace sluice::simd {

Tiles AvxVnniTiles() {
  return WithByteTiles<Avx2<true>>("AVX-VNNI", Avx2Tiles());
}

}  // namespace sluice::simd
#endif
