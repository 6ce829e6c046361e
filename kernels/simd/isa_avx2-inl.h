// AVX2, with or without AVX-VNNI, as kernels/simd/narrow_tiles-inl.h asks for
// it.

#ifndef KERNELS_SIMD_ISA_AVX2_INL_H_
#define KERNELS_SIMD_ISA_AVX2_INL_H_

#include "kernels/simd/narrow_tiles.h"

namespace sluice::simd {

template <bool kVnni>
struct Avx2 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  using Words = uint32_t __attribute__((vector_size(32)));
  using Shorts = int16_t __attribute__((vector_size(32)));
  using UnsignedShorts = uint16_t __attribute__((vector_size(32)));

  static constexpr int kFloatRows = 6;
  static constexpr int kByteRows = kVnni ? 6 : 4;
  static constexpr bool kHasQuadDots = kVnni;

  static HWY_INLINE __m256i In(Words x) { return reinterpret_cast<__m256i>(x); }
  static HWY_INLINE Words Out(__m256i x) { return reinterpret_cast<Words>(x); }
  static HWY_INLINE Words Pinned(Words x) {
    asm volatile("" : "+v"(x));
    return x;
  }

  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
  }
  static HWY_INLINE Floats Min(Floats a, Floats b) {
    return _mm256_min_ps(a, b);
  }
  static HWY_INLINE Floats Max(Floats a, Floats b) {
    return _mm256_max_ps(a, b);
  }
  static HWY_INLINE Words ShortDots(Words a, Words b) {
    return Out(_mm256_madd_epi16(In(a), In(b)));
  }
  static HWY_INLINE Words PairDots(Words u, Words s) {
    return Out(_mm256_maddubs_epi16(In(u), In(s)));
  }
  static HWY_INLINE Words AddQuadDots(Words u, Words s, Words sum) {
    return Out(_mm256_dpbusd_avx_epi32(In(sum), In(u), In(s)));
  }

  static HWY_INLINE Floats LoadFloat16(const uint16_t* from) {
    return _mm256_cvtph_ps(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  }
  static HWY_INLINE Words LoadShorts(const uint16_t* from) {
    return Out(_mm256_cvtepu16_epi32(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
  }
  static HWY_INLINE Words LoadBytes(const uint8_t* from) {
    return Out(_mm256_cvtepu8_epi32(
        _mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
  }
  static HWY_INLINE void StoreBytes(Words a, Words b, uint8_t* to) {
    const __m256i shorts = _mm256_packus_epi32(In(a), In(b));
    const __m256i quads = _mm256_permutevar8x32_epi32(
        _mm256_packus_epi16(shorts, shorts), In(Words{0, 4, 1, 5}));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm256_castsi256_si128(quads));
  }
};

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_ISA_AVX2_INL_H_
