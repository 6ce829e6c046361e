#ifndef KERNELS_ARRAY_STRIDED_COPY_H_
#define KERNELS_ARRAY_STRIDED_COPY_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/array/elements.h"

namespace sluice::array {

// A copy between two strided views of memory: the engine of transposes, slices,
// broadcasts and the like.
//
// Axes that continue one another merge. What is contiguous on both sides then
// moves as one unit, two more axes form a plane of units, and the rest count
// planes. A plane is copied in tiles, which keeps a transpose within the cache
// and gives threads something to share.
class StridedCopy {
 public:
  // Strides are in elements, and may be negative or, for `from`, zero.
  struct Axis {
    int64_t count;
    int64_t from;
    int64_t to;
  };
  using Axes = absl::InlinedVector<Axis, 8>;

  // The axes that read `dims` elements with `strides` into a dense array.
  static Axes ToDense(ops::DimSpan dims, ops::DimSpan strides);

  StridedCopy(DType dtype, const Axes& axes, int64_t from_offset = 0,
              int64_t to_offset = 0);

  void Run(const KernelContext& context, const void* from, void* to) const {
    const char* source = static_cast<const char*>(from) + from_offset_;
    char* target = static_cast<char*>(to) + to_offset_;
    if (tiles_ == 1) {
      copy_tile_(plane_, source, target, plane_.rows.count,
                 plane_.columns.count);
    } else {
      RunTiles(context, source, target);
    }
  }

  // The kernel that makes a dense output 0 from input 0; a view if it can be.
  Kernel ToKernel() &&;

  struct Plane {
    Axis rows{1, 0, 0};  // with strides in bytes
    Axis columns{1, 0, 0};
    int64_t unit_elements = 1;
    int64_t unit_bytes = 0;
    DType dtype = DType::kUnknown;
  };

 private:
  using CopyTile = void (*)(const Plane&, const char* from, char* to,
                            int64_t rows, int64_t columns);

  void ChooseTiles(bool transposes);
  void RunTiles(const KernelContext& context, const char* from, char* to) const;

  Plane plane_;
  CopyTile copy_tile_ = nullptr;
  int64_t from_offset_ = 0;  // in bytes
  int64_t to_offset_ = 0;
  int64_t tiles_ = 0;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  double tile_ns_ = 0;
  Axes outer_;  // counts tiles, so it ends with those of one plane
};

}  // namespace sluice::array

#endif  // KERNELS_ARRAY_STRIDED_COPY_H_
