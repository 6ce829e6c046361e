// A convolution as a matrix product, with no copy of each window: the windows
// of a padded image are the rows of A, and the filter is B.

#ifndef KERNELS_CONV_PATCHES_H_
#define KERNELS_CONV_PATCHES_H_

#include <cstdint>
#include <vector>

#include "graph/ops/conv/conv.h"
#include "kernels/kernel.h"
#include "kernels/linalg/products.h"

namespace sluice {

// The filter as one matrix of [taps * inputs, outputs] for each group.
WeightSet FilterMatrices(ops::FilterLayout layout,
                         const ops::WindowGeometry& geometry);

class Patches {
 public:
  // With `merge_taps`, taps that lie side by side count as one longer one.
  static absl::StatusOr<Patches> Of(const ops::WindowGeometry& geometry,
                                    bool merge_taps);

  // The elements that rows() describes: input 0 or, if windows reach beyond it,
  // a copy in `scratch` whose other bytes are `fill`.
  absl::StatusOr<const void*> Image(const KernelContext& context, uint8_t fill,
                                    Tensor& scratch) const;

  // How many windows to take at a time, so that their padded copy stays in the
  // cache. 0 if the whole image is as good.
  int64_t BandWindows(size_t element_bytes) const;
  // Like Image, for windows [begin, end) alone. Returns how many elements of
  // the whole copy would come before those in `scratch`.
  absl::StatusOr<int64_t> Band(const KernelContext& context, uint8_t fill,
                               int64_t begin, int64_t end,
                               Tensor& scratch) const;

  // The windows of the first group. Each further group's are one group of
  // channels on.
  simd::RowLayout rows() const;
  int64_t count() const { return count_; }
  // Where window number `row` starts.
  int64_t Offset(int64_t row) const;

 private:
  // Writes these pixels of the padded image.
  void Pad(const Tensor& image, int64_t begin, int64_t end, uint8_t fill,
           char* to) const;
  // The elements from the start of a window to its end.
  int64_t Reach() const { return tap_offsets_.back() + rows_.depth; }

  Window window_;
  // [batch, depth, height, width, channels]; empty if there is no padding.
  Shape padded_;
  simd::RowLayout rows_;
  std::vector<int64_t> tap_offsets_;
  int64_t count_ = 0;
};

}  // namespace sluice

#endif  // KERNELS_CONV_PATCHES_H_
