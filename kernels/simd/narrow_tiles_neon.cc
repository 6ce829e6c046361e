#include "kernels/simd/narrow_tiles.h"

#if HWY_ARCH_ARM_A64
#include <arm_neon.h>

#include "kernels/simd/isa_neon-inl.h"
#include "kernels/simd/narrow_tiles-inl.h"

namespace sluice::simd {

Tiles NeonTiles() { return TilesFor<Neon>("NEON"); }

}  // namespace sluice::simd
#endif
