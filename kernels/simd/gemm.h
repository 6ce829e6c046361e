// The float32 matrix product C = epilogue(A B), which is also the convolution.
//
// B is packed beforehand into panels of a few vectors of columns. A is read
// where it lies: each of its rows is a few runs ("taps") of consecutive floats,
// so the rows may be the windows of a channels-last image. An element of C is
// summed in an order that depends on the taps alone, so C is the same bit for
// bit however it is divided among calls.

#ifndef KERNELS_SIMD_GEMM_H_
#define KERNELS_SIMD_GEMM_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/simd/ceil_div.h"
#include "kernels/simd/epilogue.h"

namespace sluice::simd {

// Rows of C that one register tile covers.
inline constexpr int64_t kGemmTileRows = 6;

// Columns in a panel of packed B. It depends on the processor, so packed data
// is good for this process only.
int64_t GemmPanelColumns();

// An unpacked B of `taps * depth` rows. Strides are in elements.
struct WeightLayout {
  int64_t taps = 1;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t tap_stride = 0;
  int64_t depth_stride = 0;
  int64_t column_stride = 1;
};

// Floats that a B of this size takes once packed.
int64_t PackedSize(int64_t rows, int64_t columns);

// Packs columns [begin, end) of `b` into their place in `packed`. Both bounds
// are multiples of GemmPanelColumns() or the last column's end.
void PackColumns(const float* b, const WeightLayout& layout, int64_t begin,
                 int64_t end, float* packed);

// The inverse, for all columns.
void UnpackColumns(const float* packed, const WeightLayout& layout, float* b);

// The same for one column.
void UnpackColumn(const float* packed, int64_t rows, int64_t columns,
                  int64_t column, float* out);

// Where the rows of A are. A row's number is split into four digits, like a
// pixel's into image, depth, height and width, and each digit has a stride.
struct RowLayout {
  // A matrix whose rows have `depth` floats and are `stride` apart.
  static RowLayout Matrix(int64_t depth, int64_t stride) {
    return {.strides = {0, 0, 0, stride}, .depth = depth};
  }

  static constexpr int64_t kNoOffset = 0;

  std::array<int64_t, 4> extents = {1, 1, 1, INT64_MAX};
  std::array<int64_t, 4> strides = {};
  const int64_t* tap_offsets = &kNoOffset;  // From the start of the row.
  int64_t taps = 1;
  int64_t depth = 0;  // Floats in each tap.
  // The floats that are missing before `a`, where it holds only some rows.
  int64_t skipped = 0;
};

// Where `count` rows start, from number `begin` on.
template <typename T>
void FindRows(const T* a, const RowLayout& layout, int64_t begin, int64_t count,
              const T** rows) {
  while (count > 0) {
    int64_t offset = -layout.skipped;
    int64_t x = begin;
    if (begin >= layout.extents[3]) {
      x = begin % layout.extents[3];
      int64_t rest = begin / layout.extents[3];
      for (int digit = 2; rest > 0; --digit) {
        offset += rest % layout.extents[digit] * layout.strides[digit];
        rest /= layout.extents[digit];
      }
    }
    const int64_t run = std::min(count, layout.extents[3] - x);
    for (int64_t i = 0; i < run; ++i) {
      *rows++ = a + (offset + (x + i) * layout.strides[3]);
    }
    begin += run;
    count -= run;
  }
}

struct GemmArgs {
  const float* a = nullptr;
  RowLayout rows;
  const float* packed_b = nullptr;
  int64_t columns = 0;
  float* c = nullptr;
  int64_t c_stride = 0;  // Also the residual's.
  Epilogue epilogue;
  // To multiply by only some rows of a B that is not thin: the first, and how
  // many it has.
  int64_t b_first_row = 0;
  int64_t b_rows = 0;
};

// A rectangle of C. The column bounds are as for PackColumns.
struct GemmBlock {
  int64_t row_begin = 0;
  int64_t row_end = 0;
  int64_t column_begin = 0;
  int64_t column_end = 0;
};

void Gemm(const GemmArgs& args, const GemmBlock& block);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_GEMM_H_
