// AVX-512, with or without its VNNI, as kernels/simd/narrow_tiles-inl.h asks
// for it.

#ifndef KERNELS_SIMD_ISA_AVX512_INL_H_
#define KERNELS_SIMD_ISA_AVX512_INL_H_

#include "kernels/simd/narrow_tiles.h"

namespace sluice::simd {

template <bool kVnni>
struct Avx512 {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));
  using Words = uint32_t __attribute__((vector_size(64)));
  using Shorts = int16_t __attribute__((vector_size(64)));
  using UnsignedShorts = uint16_t __attribute__((vector_size(64)));

  static constexpr int kFloatRows = 6;
  static constexpr int kByteRows = 6;
  static constexpr bool kHasQuadDots = kVnni;

  static HWY_INLINE __m512i In(Words x) { return reinterpret_cast<__m512i>(x); }
  static HWY_INLINE Words Out(__m512i x) { return reinterpret_cast<Words>(x); }
  static HWY_INLINE Words Pinned(Words x) {
    asm volatile("" : "+v"(x));
    return x;
  }

  static HWY_INLINE Floats MulAdd(Floats a, Floats b, Floats c) {
    return _mm512_fmadd_ps(a, b, c);
  }
  static HWY_INLINE Floats Min(Floats a, Floats b) {
    return _mm512_min_ps(a, b);
  }
  static HWY_INLINE Floats Max(Floats a, Floats b) {
    return _mm512_max_ps(a, b);
  }
  static HWY_INLINE Words ShortDots(Words a, Words b) {
    return Out(_mm512_madd_epi16(In(a), In(b)));
  }
  static HWY_INLINE Words PairDots(Words u, Words s) {
    return Out(_mm512_maddubs_epi16(In(u), In(s)));
  }
  static HWY_INLINE Words AddQuadDots(Words u, Words s, Words sum) {
    return Out(_mm512_dpbusd_epi32(In(sum), In(u), In(s)));
  }

  static HWY_INLINE Floats LoadFloat16(const uint16_t* from) {
    return _mm512_cvtph_ps(
        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  }
  static HWY_INLINE Words LoadShorts(const uint16_t* from) {
    return Out(_mm512_cvtepu16_epi32(
        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
  }
  static HWY_INLINE Words LoadBytes(const uint8_t* from) {
    return Out(_mm512_cvtepu8_epi32(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
  }
  static HWY_INLINE void StoreBytes(Words a, Words b, uint8_t* to) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm512_cvtepi32_epi8(In(a)));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to) + 1,
                     _mm512_cvtepi32_epi8(In(b)));
  }
};

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_ISA_AVX512_INL_H_
