#include "kernels/simd/narrow_tiles.h"

#if HWY_ARCH_ARM_A64
#include <arm_neon.h>

HWY_PUSH_ATTRIBUTES("arch=armv8.2-a+dotprod")
#include "kernels/simd/isa_neon-inl.h"
#include "kernels/simd/narrow_tiles-inl.h"

namespace sluice::simd {
namespace {

// Its dot products take two signed operands.
struct NeonDot : Neon {
  static HWY_INLINE Words AddSignedQuadDots(Words a, Words b, Words sum) {
    return As<Words>(
        vdotq_s32(As<int32x4_t>(sum), As<int8x16_t>(a), As<int8x16_t>(b)));
  }
  // u * s = (u - 128) * s - (-128 * s), whose last term a tile computes once.
  static HWY_INLINE Words AddQuadDots(Words u, Words s, Words sum) {
    const Words least = 0x80808080 - Words{};
    return AddSignedQuadDots(u ^ least, s, sum) -
           AddSignedQuadDots(least, s, Words{});
  }
};

}  // namespace
}  // namespace sluice::simd
HWY_POP_ATTRIBUTES

namespace sluice::simd {

Tiles NeonDotTiles() {
  return WithByteTiles<NeonDot>("NEON dot products", NeonTiles());
}

}  // namespace sluice::simd
#endif
