#include "kernels/simd/narrow_tiles.h"

#if HWY_ARCH_X86
#include <immintrin.h>

HWY_PUSH_ATTRIBUTES("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")
#include "kernels/simd/isa_avx512-inl.h"
#include "kernels/simd/narrow_tiles-inl.h"
HWY_POP_ATTRIBUTES

namespace sluice::simd {

Tiles Avx512Tiles() { return TilesFor<Avx512<false>>("AVX-512"); }

}  // namespace sluice::simd
#endif
