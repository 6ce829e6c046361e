#include "kernels/simd/gemm.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

// A slice of a panel and a block of A share the second-level cache.
constexpr int64_t kSliceDepth = 768;
constexpr int64_t kBlockFloats = int64_t{64} * 1024;
constexpr int64_t kMinBlockRows = 8 * kGemmTileRows;
constexpr int64_t kMaxBlockRows = 40 * kGemmTileRows;
constexpr int64_t kCacheLine = 64;

// One tile of C, summed over one slice of the depth.
struct Tile {
  const float* const* rows;
  const int64_t* tap_offsets;
  int64_t taps;
  int64_t depth_begin;
  int64_t depth;
  const float* b;
  // An address, as it may lie past the end of B.
  uintptr_t prefetch;
  // In each turn of the tile's loop.
  uintptr_t prefetch_bytes;
  float* c;
  int64_t c_stride;
  int64_t columns;
  Epilogue epilogue;
};

template <int kRows, int kVectors>
HWY_INLINE void FinishTile(Vector (&sums)[kRows][kVectors], const Tile& tile) {
  const Floats d;
  const Epilogue& epilogue = tile.epilogue;
  const int64_t stride = tile.c_stride;
  const FirstLanes last(tile.columns - (kVectors - 1) * kLanes);
  if (epilogue.scale != nullptr || epilogue.bias != nullptr) {
    SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector scale = epilogue.scale == nullptr
                               ? hn::Set(d, 1.0F)
                               : LoadColumns<kVectors>(epilogue.scale, v, last);
      const Vector bias = epilogue.bias == nullptr
                              ? hn::Set(d, kNoBias)
                              : LoadColumns<kVectors>(epilogue.bias, v, last);
      SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
        sums[r][v] = hn::MulAdd(sums[r][v], scale, bias);
      }
    }
  }
  if (const float* residual = epilogue.residual; residual != nullptr) {
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::Add(
            sums[r][v], LoadColumns<kVectors>(residual + r * stride, v, last));
      }
    }
  }
  if (epilogue.activation.kind == Activation::kClamp) {
    const Vector low = hn::Set(d, epilogue.activation.alpha);
    const Vector high = hn::Set(d, epilogue.activation.beta);
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = math::AtMost(math::AtLeast(sums[r][v], low), high);
      }
    }
  }
  float* c = tile.c;
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
    SLUICE_UNROLL for (int v = 0; v + 1 < kVectors; ++v) {
      hn::StoreU(sums[r][v], d, c + r * stride + v * kLanes);
    }
    last.Store(sums[r][kVectors - 1], c + r * stride + (kVectors - 1) * kLanes);
  }
}

// Adds the products of kSteps floats of each row, from `k` on.
template <int kSteps, int kRows, int kVectors>
HWY_INLINE void AddSteps(const float* const (&a)[kRows], int64_t k,
                         const float*& b, Vector (&sums)[kRows][kVectors]) {
  const Floats d;
  SLUICE_UNROLL for (int i = 0; i < kSteps; ++i, b += kVectors * kLanes) {
    Vector weights[kVectors];
    SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
      weights[v] = hn::LoadU(d, b + v * kLanes);
    }
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector x = hn::Set(d, a[r][k + i]);
      SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
      }
    }
  }
}

// Steps between two tests of a tile's loop, each of which prefetches once.
// On Zen 3, one step reaches 92% of the multiply-add peak and two 96%. With
// more, GCC spills the sums of a whole panel.
constexpr int StepsAtOnce(int64_t vectors) { return vectors == 1 ? 4 : 2; }

template <int kRows, int kVectors>
HWY_INLINE void MultiplyTile(const Tile& tile, uintptr_t& prefetch) {
  constexpr int kSteps = StepsAtOnce(kVectors);
  const Floats d;
  Vector sums[kRows][kVectors];
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
    SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(d);
  }
  // A shallow product would wait a fifth of its time for the residual.
  if (const float* residual = tile.epilogue.residual; residual != nullptr) {
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
      for (int64_t j = 0; j < kVectors * kLanes;
           j += kCacheLine / sizeof(float)) {
        __builtin_prefetch(residual + r * tile.c_stride + j);
      }
    }
  }
  const float* b = tile.b;
  const int64_t depth = tile.depth;
  const float* a[kRows];
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) a[r] = tile.rows[r];
  for (int64_t tap = 0; tap < tile.taps; ++tap) {
    const int64_t first = tile.tap_offsets[tap] + tile.depth_begin;
    int64_t k = first;
    for (; k < first + depth % kSteps; ++k) AddSteps<1>(a, k, b, sums);
    for (; k < first + depth; k += kSteps) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
      prefetch += tile.prefetch_bytes;
      AddSteps<kSteps>(a, k, b, sums);
    }
  }
  FinishTile(sums, tile);
}

// Runs `count` tiles down a column, and leaves `next` at the one below them.
// Meanwhile they fetch the next slice of B: a model's weights seldom stay in
// the cache from one run to the next.
//
// kPlain promises one tap, an even depth and a whole panel. The checks that
// this saves, with the call for each tile, cost a network of shallow products
// 4% on AVX2.
template <int kRows, int kVectors, bool kPlain = false>
void MultiplyTiles(Tile& next, int64_t count) {
  Tile tile = next;  // No store to C can alias a copy.
  if constexpr (kPlain) {
    tile.taps = 1;
    tile.depth &= ~int64_t{1};
    tile.columns = kPanelColumns;
  }
  for (; count > 0; --count) {
    MultiplyTile<kRows, kVectors>(tile, tile.prefetch);
    if (HWY_UNLIKELY(RunsAfterStore(tile.epilogue.activation))) {
      Activate(next.epilogue.activation, tile.c, kRows, tile.columns,
               tile.c_stride);
    }
    tile.rows += kRows;
    tile.c += kRows * tile.c_stride;
    if (tile.epilogue.residual != nullptr) {
      tile.epilogue.residual += kRows * tile.c_stride;
    }
  }
  next.rows = tile.rows;
  next.c = tile.c;
  next.epilogue.residual = tile.epilogue.residual;
  next.prefetch = tile.prefetch;
}

// A row or two against several whole panels, `panel_size` floats apart.
template <int kRows>
void MultiplyWideTile(const Tile& tile, int64_t panel_size) {
  constexpr int kVectors = kWideSums / kRows;
  const Floats d;
  Vector sums[kRows][kVectors];
  const float* a[kRows];
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
    SLUICE_UNROLL for (Vector& sum : sums[r]) sum = hn::Zero(d);
    a[r] = tile.rows[r] + tile.depth_begin;
  }
  const float* b = tile.b;
  for (int64_t k = 0; k < tile.depth; ++k, b += kPanelColumns) {
    SLUICE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector weights = hn::LoadU(
          d, b + v / kPanelVectors * panel_size + v % kPanelVectors * kLanes);
      SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
        sums[r][v] = hn::MulAdd(hn::Set(d, a[r][k]), weights, sums[r][v]);
      }
    }
  }
  FinishTile(sums, tile);
}

using TileFunction = void (*)(Tile&, int64_t);

template <int... kIndex>
constexpr std::array<TileFunction, sizeof...(kIndex)> TileFunctions(
    std::integer_sequence<int, kIndex...> /*indices*/) {
  return {&MultiplyTiles<kIndex % kGemmTileRows + 1,
                         kIndex / kGemmTileRows + 1>...};
}

// Indexed by (vectors - 1) * kGemmTileRows + rows - 1.
constexpr auto kTileFunctions = TileFunctions(
    std::make_integer_sequence<int, kGemmTileRows * kPanelVectors>());

// The size of the parts when `total` is cut evenly into parts of `limit` or
// less.
int64_t EvenPart(int64_t total, int64_t limit) {
  return total <= limit ? total : CeilDiv(total, CeilDiv(total, limit));
}

// Runs `tile`, the first of a column of tiles, down `count` rows.
void MultiplySlice(Tile& tile, int64_t count) {
  const int64_t vectors = CeilDiv(tile.columns, kLanes);
  tile.prefetch = reinterpret_cast<uintptr_t>(tile.b + tile.taps * tile.depth *
                                                           vectors * kLanes);
  // Spread over the column, since a burst would hold up the loads of A.
  tile.prefetch_bytes = std::min(
      kCacheLine, CeilDiv(StepsAtOnce(vectors) * vectors * sizeof(Vector),
                          CeilDiv(count, kGemmTileRows)));
  const auto multiply = [&](int64_t rows, int64_t tiles) {
    if (rows == 0 || tiles == 0) return;
    if (rows == kGemmTileRows && tile.taps == 1 && tile.depth % 2 == 0 &&
        tile.columns == kPanelColumns) {
      MultiplyTiles<kGemmTileRows, kPanelVectors, /*kPlain=*/true>(tile, tiles);
    } else {
      kTileFunctions[(vectors - 1) * kGemmTileRows + rows - 1](tile, tiles);
    }
  };
  const int64_t whole = count / kGemmTileRows;
  const int64_t rest = count % kGemmTileRows;
  // A tile of few rows would wait for B, so the last two share.
  constexpr int64_t kSharedRows = 4;
  if (whole > 0 && rest > 0 && rest < kSharedRows) {
    multiply(kGemmTileRows, whole - 1);
    multiply(kSharedRows, 1);
    multiply(kGemmTileRows + rest - kSharedRows, 1);
  } else {
    multiply(kGemmTileRows, whole);
    multiply(rest, 1);
  }
}

// Computes `count` rows of one panel. Each slice after the first adds to what
// is in C, so the residual has been read before C is first written.
void MultiplyPanel(const GemmArgs& args, const float* const* rows, int64_t row,
                   int64_t count, int64_t column) {
  const RowLayout& layout = args.rows;
  const int64_t columns = std::min(kPanelColumns, args.columns - column);
  const int64_t width = CeilDiv(columns, kLanes) * kLanes;
  const int64_t slice_depth = EvenPart(layout.depth, kSliceDepth);
  const int64_t slice_taps =
      layout.taps * layout.depth <= kSliceDepth
          ? layout.taps
          : EvenPart(layout.taps,
                     std::max<int64_t>(1, kSliceDepth / layout.depth));
  const int64_t at = row * args.c_stride + column;
  const float* b = args.packed_b + args.b_first_row * width +
                   column * std::max(args.b_rows, layout.taps * layout.depth);
  Epilogue epilogue = args.epilogue.At(at, column);
  int64_t tap = 0;
  int64_t k = 0;
  for (bool last = false; !last;) {
    Tile tile = {.rows = rows,
                 .tap_offsets = layout.tap_offsets + tap,
                 .taps = std::min(slice_taps, layout.taps - tap),
                 .depth_begin = k,
                 .depth = std::min(slice_depth, layout.depth - k),
                 .b = b,
                 .prefetch = 0,
                 .prefetch_bytes = 0,
                 .c = args.c + at,
                 .c_stride = args.c_stride,
                 .columns = columns,
                 .epilogue = epilogue};
    b += tile.taps * tile.depth * width;
    k += tile.depth;
    if (k == layout.depth) {
      k = 0;
      tap += tile.taps;
    }
    last = tap == layout.taps;
    if (!last) tile.epilogue.activation = {};
    MultiplySlice(tile, count);
    epilogue.bias = nullptr;
    epilogue.residual = args.c + at;
  }
}

// Computes the columns of a block of kRows rows that fill wide tiles, and
// returns the first that is left.
template <int kRows>
int64_t MultiplyWide(const GemmArgs& args, const GemmBlock& block) {
  constexpr int64_t kColumns = kWideSums / kRows * kLanes;
  const int64_t depth = args.rows.depth;
  const int64_t slice_depth = EvenPart(depth, kSliceDepth);
  const float* rows[kRows];
  FindRows(args.a, args.rows, block.row_begin, kRows, rows);
  int64_t column = block.column_begin;
  for (; column + kColumns <= block.column_end; column += kColumns) {
    const int64_t at = block.row_begin * args.c_stride + column;
    Tile tile = {};
    tile.rows = rows;
    tile.c = args.c + at;
    tile.c_stride = args.c_stride;
    tile.columns = kColumns;
    tile.epilogue = args.epilogue.At(at, column);
    for (int64_t k = 0; k < depth; k += slice_depth) {
      tile.depth_begin = args.rows.tap_offsets[0] + k;
      tile.b = args.packed_b + column * depth + k * kPanelColumns;
      tile.depth = std::min(slice_depth, depth - k);
      tile.epilogue.activation =
          k + slice_depth < depth ? Activation() : args.epilogue.activation;
      MultiplyWideTile<kRows>(tile, depth * kPanelColumns);
      tile.epilogue.bias = nullptr;
      tile.epilogue.residual = tile.c;
    }
    if (RunsAfterStore(args.epilogue.activation)) {
      Activate(args.epilogue.activation, tile.c, kRows, kColumns,
               args.c_stride);
    }
  }
  return column;
}

template <int kRows, int kColumns>
HWY_INLINE void AddProducts(const float* const* a, const float* b,
                            int64_t column_size, int64_t k, FirstLanes lanes,
                            Vector (&sums)[kRows][kColumns]) {
  Vector weights[kColumns];
  SLUICE_UNROLL for (int j = 0; j < kColumns; ++j) {
    weights[j] = lanes.Load(b + j * column_size + k);
  }
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
    const Vector x = lanes.Load(a[r] + k);
    SLUICE_UNROLL for (int j = 0; j < kColumns; ++j) {
      sums[r][j] = hn::MulAdd(x, weights[j], sums[r][j]);
    }
  }
}

// The dot products of kRows rows with kColumns columns of a thin B.
template <int kRows, int kColumns>
HWY_NOINLINE void MultiplyDots(const GemmArgs& args, const float* const* rows,
                               int64_t row, int64_t column) {
  const Floats d;
  const int64_t depth = args.rows.depth;
  const int64_t column_size = args.rows.taps * depth;
  Vector sums[kRows][kColumns];
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
    SLUICE_UNROLL for (Vector& sum : sums[r]) sum = hn::Zero(d);
  }
  const FirstLanes rest(depth % kLanes);
  const float* b = args.packed_b + column * column_size;
  for (int64_t tap = 0; tap < args.rows.taps; ++tap, b += depth) {
    const int64_t offset = args.rows.tap_offsets[tap];
    const float* a[kRows];
    SLUICE_UNROLL for (int r = 0; r < kRows; ++r) a[r] = rows[r] + offset;
    int64_t k = 0;
    for (; k + kLanes <= depth; k += kLanes) {
      AddProducts(a, b, column_size, k, FirstLanes(kLanes), sums);
    }
    if (k < depth) AddProducts(a, b, column_size, k, rest, sums);
  }
  float dots[kRows][kColumns];
  SLUICE_UNROLL for (int r = 0; r < kRows; ++r) {
    SLUICE_UNROLL for (int j = 0; j < kColumns; ++j) {
      dots[r][j] = hn::GetLane(hn::SumOfLanes(d, sums[r][j]));
    }
  }
  const Epilogue& epilogue = args.epilogue;
  for (int j = 0; j < kColumns; ++j) {
    const float scale = epilogue.scale ? epilogue.scale[column + j] : 1;
    const float bias = epilogue.bias ? epilogue.bias[column + j] : kNoBias;
    for (int r = 0; r < kRows; ++r) {
      const int64_t at = (row + r) * args.c_stride + column + j;
      const float y = dots[r][j] * scale + bias;
      args.c[at] = epilogue.residual ? y + epilogue.residual[at] : y;
    }
  }
}

// Covers the columns from `column` on with groups of kColumns, then fewer.
template <int kColumns>
void MultiplyThin(const GemmArgs& args, const float* const* rows, int64_t row,
                  int64_t count, int64_t column) {
  for (; column + kColumns <= args.columns; column += kColumns) {
    int64_t r = 0;
    for (; r + kGemmTileRows <= count; r += kGemmTileRows) {
      MultiplyDots<kGemmTileRows, kColumns>(args, rows + r, row + r, column);
    }
    for (; r < count; ++r) {
      MultiplyDots<1, kColumns>(args, rows + r, row + r, column);
    }
  }
  if constexpr (kColumns > 1) {
    MultiplyThin<kColumns / 2>(args, rows, row, count, column);
  } else if (args.epilogue.activation.kind != Activation::kNone) {
    const int64_t runs = args.c_stride == args.columns ? 1 : count;
    Activate(args.epilogue.activation, args.c + row * args.c_stride, runs,
             count / runs * args.columns, args.c_stride);
  }
}

void Multiply(const GemmArgs& args, const GemmBlock& block) {
  const int64_t depth = args.rows.taps * args.rows.depth;
  const int64_t height = block.row_end - block.row_begin;
  int64_t column_begin = block.column_begin;
  if ((height == 1 || height == 2) && args.rows.taps == 1 && depth > 0 &&
      args.b_rows == 0) {
    column_begin = height == 1 ? MultiplyWide<1>(args, block)
                               : MultiplyWide<2>(args, block);
    if (column_begin == block.column_end) return;
  }
  // While all of B stays in the cache, short blocks let A and C stream.
  // Otherwise each block reads B from memory again, so tall ones are better.
  const bool small_b =
      depth * (block.column_end - column_begin) <= kBlockFloats;
  const int64_t block_rows =
      kGemmTileRows *
      EvenPart(CeilDiv(height, kGemmTileRows),
               (small_b ? kMinBlockRows : kMaxBlockRows) / kGemmTileRows);
  std::array<const float*, kMaxBlockRows> rows;
  for (int64_t row = block.row_begin; row < block.row_end; row += block_rows) {
    const int64_t count = std::min(block_rows, block.row_end - row);
    FindRows(args.a, args.rows, row, count, rows.data());
    if (IsThin(depth, args.columns)) {
      MultiplyThin<kPanelVectors>(args, rows.data(), row, count, 0);
      continue;
    }
    for (int64_t column = column_begin; column < block.column_end;
         column += kPanelColumns) {
      MultiplyPanel(args, rows.data(), row, count, column);
    }
  }
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(Multiply);

void Gemm(const GemmArgs& args, const GemmBlock& block) {
  HWY_DYNAMIC_DISPATCH(Multiply)(args, block);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
