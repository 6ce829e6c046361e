#include "kernels/array/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "kernels/simd/ceil_div.h"

namespace sluice::array {
namespace {

using simd::CeilDiv;
using Axis = StridedCopy::Axis;
using Plane = StridedCopy::Plane;

constexpr int64_t kTileBytes = 16 * 1024;
constexpr int64_t kCacheLineBytes = 64;

void CopyUnits(const Plane& plane, const char* from, char* to, int64_t rows,
               int64_t columns) {
  Axis outer{rows, plane.rows.from, plane.rows.to};
  Axis inner{columns, plane.columns.from, plane.columns.to};
  // A few channels make too short a loop.
  if (columns < 8 && rows > columns) std::swap(outer, inner);
  WithRunCopier(plane.dtype, plane.unit_elements, plane.unit_bytes,
                [=](auto copy) {
                  for (int64_t i = 0; i < outer.count; ++i) {
                    const char* source = from + i * outer.from;
                    char* target = to + i * outer.to;
#pragma GCC unroll 4
                    for (int64_t j = 0; j < inner.count; ++j) {
                      copy(source + j * inner.from, target + j * inner.to);
                    }
                  }
                });
}

using Four = uint32_t __attribute__((vector_size(16)));

Four Load(const char* from) {
  Four v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

void Store(char* to, Four v) { std::memcpy(to, &v, sizeof v); }

// For three planes of four-byte units that become dense pixels, as at the input
// of most channels-first models.
void InterleaveThree(const Plane& plane, const char* from, char* to,
                     int64_t rows, int64_t columns) {
  const int64_t stride = plane.columns.from;
  for (; rows >= 4; rows -= 4, from += 16, to += 48) {
    const Four r = Load(from), g = Load(from + stride),
               b = Load(from + 2 * stride);
    const Four rg = __builtin_shufflevector(r, g, 0, 2, 4, 6);
    const Four br = __builtin_shufflevector(b, r, 0, 2, 5, 7);
    const Four gb = __builtin_shufflevector(g, b, 1, 3, 5, 7);
    Store(to, __builtin_shufflevector(rg, br, 0, 2, 4, 6));
    Store(to + 16, __builtin_shufflevector(gb, rg, 0, 2, 5, 7));
    Store(to + 32, __builtin_shufflevector(br, gb, 1, 3, 5, 7));
  }
  CopyUnits(plane, from, to, rows, columns);
}

void Transpose4x4(const char* from, int64_t from_stride, char* to,
                  int64_t to_stride) {
  const auto load = [&](int i) { return Load(from + i * from_stride); };
  const auto store = [&](int i, Four v) { Store(to + i * to_stride, v); };
  const Four a = load(0), b = load(1), c = load(2), d = load(3);
  const Four ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Four ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Four cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Four cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  store(0, __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5));
  store(1, __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7));
  store(2, __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5));
  store(3, __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7));
}

// For four-byte units that are read down the rows and written along the
// columns.
void TransposeWords(const Plane& plane, const char* from, char* to,
                    int64_t rows, int64_t columns) {
  const int64_t from_stride = plane.columns.from;
  const int64_t to_stride = plane.rows.to;
  const int64_t whole_rows = rows & ~3;
  const int64_t whole_columns = columns & ~3;
  for (int64_t i = 0; i < whole_rows; i += 4) {
    for (int64_t j = 0; j < whole_columns; j += 4) {
      Transpose4x4(from + i * 4 + j * from_stride, from_stride,
                   to + i * to_stride + j * 4, to_stride);
    }
  }
  if (whole_columns < columns) {
    CopyUnits(plane, from + whole_columns * from_stride, to + whole_columns * 4,
              whole_rows, columns - whole_columns);
  }
  if (whole_rows < rows) {
    CopyUnits(plane, from + whole_rows * 4, to + whole_rows * to_stride,
              rows - whole_rows, columns);
  }
}

auto TileCopier(const Plane& plane) {
  if (plane.unit_bytes != 4 || plane.rows.from != 4 || plane.columns.to != 4) {
    return CopyUnits;
  }
  return plane.columns.count == 3 && plane.rows.to == 12 ? InterleaveThree
                                                         : TransposeWords;
}

}  // namespace

StridedCopy::Axes StridedCopy::ToDense(ops::DimSpan dims,
                                       ops::DimSpan strides) {
  Axes axes(dims.size());
  int64_t dense = 1;
  for (size_t i = dims.size(); i-- > 0; dense *= dims[i]) {
    axes[i] = {dims[i], strides[i], dense};
  }
  return axes;
}

StridedCopy::StridedCopy(DType dtype, const Axes& axes, int64_t from_offset,
                         int64_t to_offset) {
  if (std::ranges::count(axes, 0, &Axis::count) > 0) return;
  const int64_t size = DTypeSize(dtype);
  from_offset_ = from_offset * size;
  to_offset_ = to_offset * size;
  for (const Axis& given : axes) {
    if (given.count == 1) continue;
    Axis axis{given.count, given.from * size, given.to * size};
    if (!outer_.empty() && outer_.back().from == axis.from * axis.count &&
        outer_.back().to == axis.to * axis.count) {
      axis.count *= outer_.back().count;
      outer_.pop_back();
    }
    outer_.push_back(axis);
  }
  const auto take = [&](const Axis* at) {
    const Axis axis = *at;
    outer_.erase(at);
    return axis;
  };
  plane_.dtype = dtype;

  if (!outer_.empty() && outer_.back().from == size &&
      outer_.back().to == size) {
    plane_.unit_elements = take(&outer_.back()).count;
  }
  plane_.unit_bytes = plane_.unit_elements * size;
  if (!outer_.empty()) plane_.columns = take(&outer_.back());
  // Short units that are read far apart would each fetch a line of their own,
  // so the rows become the axis along which the source is contiguous.
  const Axis* contiguous =
      std::ranges::find(outer_, plane_.unit_bytes, &Axis::from);
  const bool transposes = contiguous != outer_.end() &&
                          plane_.unit_bytes < kCacheLineBytes &&
                          std::abs(plane_.columns.from) > plane_.unit_bytes;
  if (!outer_.empty()) {
    plane_.rows = take(transposes ? contiguous : &outer_.back());
  }
  copy_tile_ = TileCopier(plane_);
  ChooseTiles(transposes);
}

void StridedCopy::ChooseTiles(bool transposes) {
  const Axis& rows = plane_.rows;
  const Axis& columns = plane_.columns;
  const int64_t units = std::max<int64_t>(kTileBytes / plane_.unit_bytes, 1);
  const int64_t min_rows = transposes ? std::min<int64_t>(rows.count, 64) : 1;
  // Multiples of four keep the tiles of a transpose free of remainders.
  const auto fit = [](int64_t room, int64_t count) {
    return room >= count ? count : room > 4 ? room & ~3 : room;
  };
  tile_columns_ = fit(units / min_rows, columns.count);
  tile_rows_ = fit(units / tile_columns_, rows.count);
  outer_.push_back({CeilDiv(rows.count, tile_rows_), rows.from * tile_rows_,
                    rows.to * tile_rows_});
  outer_.push_back({CeilDiv(columns.count, tile_columns_),
                    columns.from * tile_columns_, columns.to * tile_columns_});
  tiles_ = 1;
  for (const Axis& axis : outer_) tiles_ *= axis.count;
  tile_ns_ = 2 + static_cast<double>(tile_rows_ * tile_columns_) *
                     (0.2 + static_cast<double>(plane_.unit_bytes) / 32);
}

void StridedCopy::RunTiles(const KernelContext& context, const char* from,
                           char* to) const {
  context.ParallelFor(tiles_, tile_ns_, [&](int64_t begin, int64_t end) {
    const size_t rank = outer_.size();
    absl::InlinedVector<int64_t, 8> position(rank);
    int64_t source = 0;
    int64_t target = 0;
    int64_t rest = begin;
    for (size_t i = rank; rest > 0; rest /= outer_[i].count) {
      --i;
      position[i] = rest % outer_[i].count;
      source += position[i] * outer_[i].from;
      target += position[i] * outer_[i].to;
    }
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t rows = plane_.rows.count - position[rank - 2] * tile_rows_;
      const int64_t columns =
          plane_.columns.count - position[rank - 1] * tile_columns_;
      copy_tile_(plane_, from + source, to + target, std::min(rows, tile_rows_),
                 std::min(columns, tile_columns_));
      for (size_t i = rank; i-- > 0;) {
        const Axis& axis = outer_[i];
        source += axis.from;
        target += axis.to;
        if (++position[i] < axis.count) break;
        position[i] = 0;
        source -= axis.from * axis.count;
        target -= axis.to * axis.count;
      }
    }
  });
}

Kernel StridedCopy::ToKernel() && {
  if (tiles_ == 0) return EmptyKernel();
  if (plane_.columns.count == 1) {
    return ViewKernel(from_offset_ / DTypeSize(plane_.dtype));
  }
  Kernel kernel{.cost_ns = static_cast<double>(tiles_) * tile_ns_,
                .splits = tiles_ > 1};
  kernel.run = [copy = std::move(*this)](const KernelContext& c) {
    copy.Run(c, c.input(0).data(), c.output().mutable_data());
    return absl::OkStatus();
  };
  return kernel;
}

}  // namespace sluice::array
