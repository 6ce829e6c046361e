// AArch64's NEON, as kernels/simd/narrow_tiles-inl.h asks for it.

#ifndef KERNELS_SIMD_ISA_NEON_INL_H_
#define KERNELS_SIMD_ISA_NEON_INL_H_

#include "kernels/simd/narrow_tiles.h"

namespace sluice::simd {

// With the instructions of every AArch64 processor.
struct Neon {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));
  using Shorts = int16_t __attribute__((vector_size(16)));
  using UnsignedShorts = uint16_t __attribute__((vector_size(16)));

  static constexpr int kFloatRows = 6;
  static constexpr int kByteRows = 6;
  static constexpr bool kHasQuadDots = true;

  template <typename To, typename From>
  static HWY_INLINE To As(From x) {
    return reinterpret_cast<To>(x);
  }

  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats c) {
    return vfmaq_f32(c, a, b);
  }
  // NEON's own would give NaN where either is.
  static HWY_INLINE Floats Min(Floats a, Floats b) { return a < b ? a : b; }
  static HWY_INLINE Floats Max(Floats a, Floats b) { return a > b ? a : b; }

  static HWY_INLINE Words ShortDots(Words a, Words b) {
    const auto x = As<int16x8_t>(a);
    const auto y = As<int16x8_t>(b);
    return As<Words>(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)),
                                vmull_high_s16(x, y)));
  }
  // Each product fits a short.
  static HWY_INLINE Words AddQuadDots(Words u, Words s, Words sum) {
    const auto x = As<UnsignedShorts>(u);
    const Shorts even =
        As<Shorts>(x & 255) * (As<Shorts>(As<UnsignedShorts>(s) << 8) >> 8);
    const Shorts odd = As<Shorts>(x >> 8) * (As<Shorts>(s) >> 8);
    return As<Words>(vpadalq_s16(vpadalq_s16(As<int32x4_t>(sum), even), odd));
  }

  static HWY_INLINE Floats LoadFloat16(const uint16_t* from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
  }
  static HWY_INLINE Words LoadShorts(const uint16_t* from) {
    return vmovl_u16(vld1_u16(from));
  }
  static HWY_INLINE Words LoadBytes(const uint8_t* from) {
    uint32_t four;
    std::memcpy(&four, from, sizeof(four));
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
  }
  static HWY_INLINE void StoreBytes(Words a, Words b, uint8_t* to) {
    vst1_u8(to, vmovn_u16(vmovn_high_u32(vmovn_u32(a), b)));
  }
};

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_ISA_NEON_INL_H_
