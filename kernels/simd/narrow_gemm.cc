#include "kernels/simd/narrow_gemm.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "kernels/simd/narrow_tiles.h"

#if HWY_ARCH_X86
#include <cpuid.h>
#elif HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

namespace sluice::simd {
namespace {

// A strip's rows of A stay in the second-level cache while the panels pass.
constexpr int64_t kStripBytes = 192 << 10;
constexpr int64_t kRowStep = 12;  // whole tiles of any height
constexpr int64_t kLeastStripRows = 4 * kRowStep;
constexpr int64_t kMostStripRows = 10 * kRowStep;

std::atomic<const Tiles*> forced_tiles = nullptr;

std::vector<Tiles> FindRunnableTiles() {
  std::vector<Tiles> all = {PortableTiles()};
#if HWY_ARCH_X86
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return all;
  all.push_back(Avx2Tiles());
  unsigned features[4] = {};
  __get_cpuid_count(7, 1, &features[0], &features[1], &features[2],
                    &features[3]);
  if ((features[0] & bit_AVXVNNI) != 0) all.push_back(AvxVnniTiles());
  if (!__builtin_cpu_supports("avx512bw")) return all;
  all.push_back(Avx512Tiles());
  if (__builtin_cpu_supports("avx512vnni")) all.push_back(Avx512VnniTiles());
#elif HWY_ARCH_ARM_A64
  all.push_back(NeonTiles());
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) all.push_back(NeonDotTiles());
#endif
  return all;
}

void SumRows(const NarrowProduct& product, const Strip& strip, uint32_t* sums) {
  const RowLayout& layout = product.rows;
  const ZeroPoints& zeros = product.zero_points;
  for (int64_t r = 0; r < strip.count; ++r) {
    const uint32_t zero =
        zeros.a_zero + (zeros.row_zeros ? zeros.row_zeros[strip.row + r] : 0);
    sums[r] = -zero * static_cast<uint32_t>(layout.taps * layout.depth);
    for (int64_t tap = 0; tap < layout.taps; ++tap) {
      const uint8_t* bytes = strip.rows[r] + layout.tap_offsets[tap];
      sums[r] = std::accumulate(bytes, bytes + layout.depth, sums[r]);
    }
  }
}

}  // namespace

absl::Span<const Tiles> RunnableTiles() {
  static const auto* const kAll = new std::vector(FindRunnableTiles());
  return *kAll;
}

const Tiles& ChosenTiles() {
  const Tiles* forced = forced_tiles;
  return forced ? *forced : RunnableTiles().back();
}

void ForceTiles(const Tiles* tiles) { forced_tiles = tiles; }

void FinishSums(const NarrowProduct& product, uint32_t* sums, int64_t rows,
                int64_t columns) {
  product.tiles->finish(
      product, {.count = rows,
                .panels = CeilDiv(columns, product.tiles->panel_columns),
                .columns = columns,
                .sums = sums});
}

void NarrowGemm(const NarrowProduct& product, const GemmBlock& block) {
  const Tiles& tiles = *product.tiles;
  const int64_t width = tiles.panel_columns;
  const int64_t height = block.row_end - block.row_begin;
  const int64_t most_rows =
      std::clamp(kStripBytes / (product.rows.depth + 1) / kRowStep * kRowStep,
                 kLeastStripRows, kMostStripRows);
  const int64_t strip_rows =
      kRowStep * CeilDiv(height, kRowStep * CeilDiv(height + 1, most_rows));
  const uint8_t* rows[kMostStripRows];
  uint32_t row_sums[kMostStripRows];
  alignas(64) uint32_t sums[kMostStripRows * kMostPanelColumns];
  Strip strip = {.rows = rows,
                 .sums = sums,
                 .row_sums = row_sums,
                 .depth_end = product.depth};
  for (strip.row = block.row_begin; strip.row < block.row_end;
       strip.row += strip_rows) {
    strip.count = std::min(strip_rows, block.row_end - strip.row);
    FindRows(product.a, product.rows, strip.row, strip.count, rows);
    if (product.zero_points.column_zeros) SumRows(product, strip, row_sums);
    const int64_t wide = product.format < kRoundedCodes8
                             ? std::max<int64_t>(kWideRows / strip.count, 1)
                             : 1;
    for (strip.panel = block.column_begin / width;
         strip.panel * width < block.column_end; strip.panel += strip.panels) {
      const int64_t left = block.column_end - strip.panel * width;
      strip.panels = left >= wide * width ? wide : 1;
      strip.columns = std::min(left, strip.panels * width);
      strip.codes = product.b + strip.panel * product.panel_words;
      tiles.multiply[product.format](product, strip);
      tiles.finish(product, strip);
    }
  }
}

}  // namespace sluice::simd
