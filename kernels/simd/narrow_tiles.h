// What the driver of kernels/simd/narrow_gemm.h and its tiles share.

#ifndef KERNELS_SIMD_NARROW_TILES_H_
#define KERNELS_SIMD_NARROW_TILES_H_

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "hwy/base.h"
#include "kernels/simd/narrow_gemm.h"
#include "kernels/simd/unroll.h"

namespace sluice::simd {

// Some rows of one panel of C, or of up to kWideRows / count panels.
struct Strip {
  const uint8_t* const* rows;
  int64_t row;
  int64_t count;
  int64_t panel;
  int64_t panels;
  int64_t columns;  // that C has of them
  uint32_t* sums;   // [row, panel, column], floats or integers
  // Of each row less its zero point, if there are column_zeros.
  const uint32_t* row_sums;
  // For tiles of codes, which add one part of the depth at a time to the sums.
  int64_t depth_begin;
  int64_t depth_end;
  const uint32_t* codes;  // from `depth_begin` on
};

Tiles PortableTiles();
Tiles Avx2Tiles();
Tiles AvxVnniTiles();
Tiles Avx512Tiles();
Tiles Avx512VnniTiles();
Tiles NeonTiles();
Tiles NeonDotTiles();

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_TILES_H_
