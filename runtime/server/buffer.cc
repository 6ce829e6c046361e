#include "runtime/server/buffer.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/boundary.h"

namespace sluice::server {
namespace {

// This much is not leased, so that a probe is read however full the budget is.
constexpr size_t kFreeBytes = 4 << 10;

// The lease follows the size by such steps. It need not follow the capacity,
// whose pages cost nothing until they are written.
constexpr size_t kLeaseStep = 64 << 10;

constexpr size_t kLeastCapacity = 256;

}  // namespace

Buffer::~Buffer() { std::free(data_); }

void Buffer::AppendPiece(const absl::AlphaNum& piece) {
  if (char* end = Extend(piece.size())) std::ranges::copy(piece.Piece(), end);
}

void Buffer::DropFront(size_t bytes) {
  if (bytes == 0) return;
  size_ -= bytes;
  std::memmove(data_, data_ + bytes, size_);
}

bool Buffer::MakeRoom(size_t bytes) {
  if (!status_.ok()) return false;
  const size_t needed = size_ + bytes;
  const size_t capacity =
      needed < capacity_
          ? capacity_
          : std::max({needed + 1, capacity_ + capacity_ / 2, kLeastCapacity});
  room_ = std::min(capacity, needed + kLeaseStep);
  if (room_ > kFreeBytes) status_ = lease_.GrowTo(room_ - kFreeBytes);
  if (status_.ok() && capacity > capacity_) {
    if (void* grown = std::realloc(data_, capacity)) {
      data_ = static_cast<char*>(grown);
      capacity_ = capacity;
    } else {
      status_ = OutOfMemory();
    }
  }
  if (!status_.ok()) room_ = size_;
  return status_.ok();
}

void Buffer::Swap(Buffer& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(room_, other.room_);
  std::swap(capacity_, other.capacity_);
  std::swap(lease_, other.lease_);
  std::swap(status_, other.status_);
}

}  // namespace sluice::server
