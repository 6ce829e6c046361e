#include "kernels/simd/narrow_tiles.h"

#if HWY_ARCH_X86
#include <immintrin.h>

HWY_PUSH_ATTRIBUTES("avx2,fma,f16c")
#include "kernels/simd/isa_avx2-inl.h"
#include "kernels/simd/narrow_tiles-inl.h"
HWY_POP_ATTRIBUTES

namespace sluice::simd {

Tiles Avx2Tiles() { return TilesFor<Avx2<false>>("AVX2"); }

}  // namespace sluice::simd
#endif
