#include "tests/kernels/all_tiles.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "kernels/simd/narrow_tiles.h"
#include "sluice/tensor.h"

#if HWY_ARCH_X86
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

// What SIMDe 0.7 lacks, or misdeclares.
namespace {

template <typename T>
using Sixteen [[gnu::vector_size(16 * sizeof(T))]] = T;

template <typename Result, typename From, typename To, typename Vector>
Result Converted(Vector x) {
  return std::bit_cast<Result>(
      __builtin_convertvector(std::bit_cast<Sixteen<From>>(x), Sixteen<To>));
}

__m512 FromHalves(__m256i x) {
  const auto halves = std::bit_cast<std::array<sluice::Float16, 16>>(x);
  Sixteen<float> floats;
  for (int i = 0; i < 16; ++i) floats[i] = static_cast<float>(halves[i]);
  return std::bit_cast<__m512>(floats);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm512_cvtph_ps FromHalves
#define _mm512_cvtepu16_epi32 Converted<__m512i, uint16_t, uint32_t>
#define _mm512_cvtepu8_epi32 Converted<__m512i, uint8_t, uint32_t>
#define _mm512_cvtepi32_epi8 Converted<__m128i, uint32_t, uint8_t>
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// The library has these templates too, compiled for real.
#define Avx2 EmulatedAvx2
#define Avx512 EmulatedAvx512
#include "kernels/simd/isa_avx2-inl.h"
#include "kernels/simd/isa_avx512-inl.h"
#include "kernels/simd/narrow_tiles-inl.h"
#endif

namespace sluice::kernel_test {
namespace {

// No register holds such a vector.
template <typename Isa>
struct Unpinned : Isa {
  static typename Isa::Words Pinned(typename Isa::Words x) { return x; }
};

std::vector<simd::Tiles> FindAllTiles() {
  std::vector all(simd::RunnableTiles().begin(), simd::RunnableTiles().end());
#if HWY_ARCH_X86
  using simd::TilesFor;
  using simd::WithByteTiles;
  const auto lacks = [&](std::string_view name) {
    return std::ranges::count(all, name, &simd::Tiles::name) == 0;
  };
  const simd::Tiles wide =
      TilesFor<Unpinned<simd::Avx512<false>>>("emulated AVX-512");
  if (lacks("AVX-512")) all.push_back(wide);
  if (lacks("AVX-512 VNNI")) {
    all.push_back(
        WithByteTiles<simd::Avx512<true>>("emulated AVX-512 VNNI", wide));
  }
  if (lacks("AVX-VNNI") && !lacks("AVX2")) {
    all.push_back(WithByteTiles<simd::Avx2<true>>("emulated AVX-VNNI",
                                                  simd::Avx2Tiles()));
  }
#endif
  return all;
}

}  // namespace

absl::Span<const simd::Tiles> AllTiles() {
  static const auto* const kAll = new std::vector(FindAllTiles());
  return *kAll;
}

}  // namespace sluice::kernel_test
