#include "kernels/math/broadcast.h"

#include <cstring>

namespace sluice {
namespace {

template <size_t kSize>
void Fill(const void* element, void* out, int64_t n) {
  char value[kSize];
  std::memcpy(value, element, kSize);
  for (int64_t i = 0; i < n; ++i) {
    std::memcpy(static_cast<char*>(out) + i * kSize, value, kSize);
  }
}

}  // namespace

void FillElements(const void* element, size_t size, void* out, int64_t n) {
  switch (size) {
    case 1:
      return Fill<1>(element, out, n);
    case 2:
      return Fill<2>(element, out, n);
    case 4:
      return Fill<4>(element, out, n);
    case 8:
      return Fill<8>(element, out, n);
    default:
      return Fill<16>(element, out, n);
  }
}

BroadcastPattern::BroadcastPattern(const TensorInfo& input, const Shape& output)
    : element_size_(DTypeSize(input.dtype)) {
  int64_t stride = static_cast<int64_t>(element_size_);
  int64_t covered = 1;
  for (int i = 1; i <= output.size(); ++i) {
    const int64_t size = output[output.size() - i];
    if (size == 1) continue;
    const bool moves = input.dim(-i) == size;
    if (!axes_.empty() && moves == (axes_.back().stride != 0)) {
      axes_.back().size *= size;
    } else {
      axes_.push_back({size, moves ? stride : 0});
    }
    covered *= size;
    if (moves) {
      stride *= size;
      period_ = covered;
    }
  }
  if (axes_.empty()) axes_.push_back({1, stride});
}

const void* BroadcastReader::Expand(int64_t position, int64_t n) {
  const size_t size = pattern_.element_size_;
  if (!pattern_.is_cheap_to_read()) {
    const BroadcastCursor cursor(pattern_, data_, position);
    if (!pattern_.repeats() && cursor.left() >= n) return cursor.data();
    Gather(cursor, n);
    return buffer_;
  }
  if (repeated_bytes_ == 0) {
    const int64_t count = pattern_.period_ == 1 ? n : pattern_.period_;
    Gather({pattern_, data_, 0}, count);
    repeated_bytes_ = count * size;
  }
  const size_t start = position % pattern_.period_ * size;
  while (repeated_bytes_ < start + n * size) {
    const size_t more =
        std::min(repeated_bytes_, sizeof buffer_ - repeated_bytes_);
    std::memcpy(buffer_ + repeated_bytes_, buffer_, more);
    repeated_bytes_ += more;
  }
  return buffer_ + start;
}

void BroadcastReader::Gather(BroadcastCursor cursor, int64_t n) {
  const size_t size = pattern_.element_size_;
  for (char* out = buffer_; n > 0;) {
    const int64_t count = std::min(n, cursor.left());
    if (pattern_.repeats()) {
      FillElements(cursor.data(), size, out, count);
    } else {
      std::memcpy(out, cursor.data(), count * size);
    }
    cursor.Advance(count);
    out += count * size;
    n -= count;
  }
}

}  // namespace sluice
