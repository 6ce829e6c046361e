// Reads an input in the order of the output that it is broadcast to.

#ifndef KERNELS_MATH_BROADCAST_H_
#define KERNELS_MATH_BROADCAST_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "graph/base/limits.h"
#include "graph/tensor/tensor_info.h"

namespace sluice {

// A few blocks of this size stay in the first-level cache together.
inline constexpr size_t kBlockBytes = 2048;

// The output falls into equal *runs*. Along one, the input either moves on an
// element at a time or repeats one element.
class BroadcastPattern {
 public:
  // The output must not be empty.
  BroadcastPattern(const TensorInfo& input, const Shape& output);

  size_t element_size() const { return element_size_; }
  int64_t run() const { return axes_[0].size; }
  bool repeats() const { return axes_[0].stride == 0; }
  // Whether the input is as large as the output.
  bool is_whole() const { return axes_.size() == 1 && !repeats(); }
  // Whether a BroadcastReader presents it for next to nothing.
  bool is_cheap_to_read() const {
    return is_whole() || period_ * element_size_ <= kBlockBytes;
  }

 private:
  friend class BroadcastCursor;
  friend class BroadcastReader;

  struct Axis {
    int64_t size;
    int64_t stride;  // in bytes
  };

  // Innermost first, with like neighbours joined.
  absl::InlinedVector<Axis, 3> axes_;
  size_t element_size_;
  int64_t period_ = 1;  // after which the output sees the same elements again
};

// Walks the input from some position of the output on.
class BroadcastCursor {
 public:
  BroadcastCursor(const BroadcastPattern& pattern, const void* data,
                  int64_t position)
      : axes_(pattern.axes_.data()),
        rank_(static_cast<int>(pattern.axes_.size())),
        data_(static_cast<const char*>(data)) {
    for (int i = 0; i < rank_; ++i) {
      const int64_t size = axes_[i].size;
      const int64_t above = position < size ? 0 : position / size;
      index_[i] = position - above * size;
      offset_ += index_[i] * axes_[i].stride;
      position = above;
    }
  }

  const void* data() const { return data_ + offset_; }
  // How much is left of the current run.
  int64_t left() const { return axes_[0].size - index_[0]; }

  struct Strip {
    int64_t count;
    int64_t stride;  // in bytes
  };
  // How many pieces of `length` follow at equal distances, and that distance.
  // The length divides the run, and the position is a multiple of it.
  Strip StripOf(int64_t length) const {
    if (length < axes_[0].size || rank_ == 1) {
      return {left() / length, length * axes_[0].stride};
    }
    return {axes_[1].size - index_[1], axes_[1].stride};
  }

  // Moves on by at most left() elements.
  void Advance(int64_t n) {
    for (int i = 0; i < rank_; ++i, n = 1) {
      offset_ += n * axes_[i].stride;
      if ((index_[i] += n) < axes_[i].size) return;
      offset_ -= index_[i] * axes_[i].stride;
      index_[i] = 0;
    }
  }

 private:
  const BroadcastPattern::Axis* axes_;
  int rank_;
  const char* data_;
  int64_t offset_ = 0;
  int64_t index_[kMaxRank];
};

// Presents a plain input as if it had the output's shape, a block at a time.
class BroadcastReader {
 public:
  BroadcastReader(const BroadcastPattern& pattern, const void* data)
      : pattern_(pattern), data_(static_cast<const char*>(data)) {}

  // Elements [position, position + n), which take at most kBlockBytes. They
  // last until the next call.
  const void* Read(int64_t position, int64_t n) {
    if (pattern_.is_whole()) return data_ + position * pattern_.element_size_;
    return Expand(position, n);
  }

 private:
  const void* Expand(int64_t position, int64_t n);
  void Gather(BroadcastCursor cursor, int64_t n);

  const BroadcastPattern& pattern_;
  const char* data_;
  // A short period is laid out repeatedly, once, and serves every block.
  size_t repeated_bytes_ = 0;
  alignas(64) char buffer_[2 * kBlockBytes];
};

// Writes `n` copies of a plain element.
void FillElements(const void* element, size_t size, void* out, int64_t n);

// Calls visit(position, n) for pieces of [begin, end) that fit a block.
template <typename Visit>
void ForEachBlock(int64_t begin, int64_t end, size_t element_size,
                  Visit visit) {
  const int64_t block = kBlockBytes / element_size;
  for (; begin < end; begin += block)
    visit(begin, std::min(block, end - begin));
}

}  // namespace sluice

#endif  // KERNELS_MATH_BROADCAST_H_
