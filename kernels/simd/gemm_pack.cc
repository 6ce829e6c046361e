// Packs the right operand of kernels/simd/gemm.h. A panel is [depth, columns],
// with the last panel's columns padded by zeros to whole vectors.

#include <algorithm>
#include <cstdint>

#include "kernels/simd/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm_pack.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

// Packs `rows` rows of `columns` adjacent floats.
void PackRows(const float* b, int64_t stride, int64_t rows, int64_t columns,
              float* packed) {
  for (int64_t k = 0; k < rows; ++k) {
    for (int64_t j = 0; j < columns; j += kLanes, packed += kLanes) {
      hn::StoreU(FirstLanes(columns - j).Load(b + k * stride + j), Floats(),
                 packed);
    }
  }
}

// Packs four columns, each of `count` adjacent floats, a multiple of four.
HWY_INLINE void PackFourColumns(const float* from, int64_t column_stride,
                                int64_t count, float* to, int64_t width) {
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> d;
  for (int64_t k = 0; k < count; k += 4, from += 4, to += 4 * width) {
    const auto c0 = hn::LoadU(d, from);
    const auto c1 = hn::LoadU(d, from + column_stride);
    const auto c2 = hn::LoadU(d, from + 2 * column_stride);
    const auto c3 = hn::LoadU(d, from + 3 * column_stride);
    const auto low02 = hn::InterleaveLower(d, c0, c2);
    const auto low13 = hn::InterleaveLower(d, c1, c3);
    const auto high02 = hn::InterleaveUpper(d, c0, c2);
    const auto high13 = hn::InterleaveUpper(d, c1, c3);
    hn::StoreU(hn::InterleaveLower(d, low02, low13), d, to);
    hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, to + width);
    hn::StoreU(hn::InterleaveLower(d, high02, high13), d, to + 2 * width);
    hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, to + 3 * width);
  }
#endif
}

// Packs a panel of any layout, a cache line's worth of depth at a time.
void PackStrided(const float* b, const WeightLayout& layout, int64_t columns,
                 float* packed) {
  constexpr int64_t kStep = 16;
  const int64_t width = CeilDiv(columns, kLanes) * kLanes;
  const int64_t depth_stride = layout.depth_stride;
  for (int64_t begin = 0; begin < layout.depth; begin += kStep) {
    const int64_t count = std::min(kStep, layout.depth - begin);
    for (int64_t tap = 0; tap < layout.taps; ++tap) {
      const float* from = b + tap * layout.tap_stride + begin * depth_stride;
      float* to = packed + (tap * layout.depth + begin) * width;
      if (columns < width) std::fill_n(to, count * width, 0.0F);
      int64_t j = 0;
      if (kLanes >= 4 && depth_stride == 1 && count % 4 == 0) {
        for (; j + 4 <= columns; j += 4) {
          PackFourColumns(from + j * layout.column_stride, layout.column_stride,
                          count, to + j, width);
        }
      }
      for (; j < columns; ++j) {
        const float* column = from + j * layout.column_stride;
        for (int64_t k = 0; k < count; ++k) {
          to[k * width + j] = column[k * depth_stride];
        }
      }
    }
  }
}

void PackThin(const float* b, const WeightLayout& layout, float* packed) {
  for (int64_t j = 0; j < layout.columns; ++j) {
    for (int64_t tap = 0; tap < layout.taps; ++tap) {
      const float* from =
          b + j * layout.column_stride + tap * layout.tap_stride;
      for (int64_t k = 0; k < layout.depth; ++k) {
        *packed++ = from[k * layout.depth_stride];
      }
    }
  }
}

void Pack(const float* b, const WeightLayout& layout, int64_t begin,
          int64_t end, float* packed) {
  if (layout.depth == 0) return;
  if (IsThin(layout.taps * layout.depth, layout.columns)) {
    return PackThin(b, layout, packed);
  }
  for (int64_t column = begin; column < end; column += kPanelColumns) {
    const int64_t columns = std::min(kPanelColumns, end - column);
    const float* from = b + column * layout.column_stride;
    float* to = packed + column * layout.taps * layout.depth;
    if (layout.column_stride != 1) {
      PackStrided(from, layout, columns, to);
      continue;
    }
    const int64_t tap_size = layout.depth * CeilDiv(columns, kLanes) * kLanes;
    for (int64_t tap = 0; tap < layout.taps; ++tap) {
      PackRows(from + tap * layout.tap_stride, layout.depth_stride,
               layout.depth, columns, to + tap * tap_size);
    }
  }
}

void Unpack(const float* packed, const WeightLayout& layout, float* b) {
  const int64_t rows = layout.taps * layout.depth;
  // A thin B is like panels of one column.
  const bool thin = IsThin(rows, layout.columns);
  const int64_t panel = thin ? 1 : kPanelColumns;
  for (int64_t left = 0; left < layout.columns; left += panel) {
    const int64_t columns = std::min(panel, layout.columns - left);
    const int64_t width = thin ? 1 : CeilDiv(columns, kLanes) * kLanes;
    for (int64_t row = 0; row < rows; ++row, packed += width) {
      float* to = b + row / layout.depth * layout.tap_stride +
                  row % layout.depth * layout.depth_stride;
      for (int64_t j = 0; j < columns; ++j) {
        to[(left + j) * layout.column_stride] = packed[j];
      }
    }
  }
}

void UnpackOne(const float* packed, int64_t rows, int64_t columns,
               int64_t column, float* out) {
  const bool thin = IsThin(rows, columns);
  const int64_t left = thin ? column : column - column % kPanelColumns;
  const int64_t width =
      thin ? 1
           : std::min(kPanelColumns, CeilDiv(columns - left, kLanes) * kLanes);
  packed += left * rows + column - left;
  for (int64_t row = 0; row < rows; ++row) out[row] = packed[row * width];
}

int64_t PanelColumns() { return kPanelColumns; }

int64_t PackedFloats(int64_t rows, int64_t columns) {
  if (IsThin(rows, columns)) return CeilDiv(rows * columns, kLanes) * kLanes;
  return rows * CeilDiv(columns, kLanes) * kLanes;
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(Pack);
HWY_EXPORT(Unpack);
HWY_EXPORT(UnpackOne);
HWY_EXPORT(PackedFloats);
HWY_EXPORT(PanelColumns);

int64_t GemmPanelColumns() { return HWY_DYNAMIC_DISPATCH(PanelColumns)(); }

int64_t PackedSize(int64_t rows, int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(PackedFloats)(rows, columns);
}

void PackColumns(const float* b, const WeightLayout& layout, int64_t begin,
                 int64_t end, float* packed) {
  HWY_DYNAMIC_DISPATCH(Pack)(b, layout, begin, end, packed);
}

void UnpackColumns(const float* packed, const WeightLayout& layout, float* b) {
  HWY_DYNAMIC_DISPATCH(Unpack)(packed, layout, b);
}

void UnpackColumn(const float* packed, int64_t rows, int64_t columns,
                  int64_t column, float* out) {
  HWY_DYNAMIC_DISPATCH(UnpackOne)(packed, rows, columns, column, out);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
