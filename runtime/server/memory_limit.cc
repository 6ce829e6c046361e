#include "runtime/server/memory_limit.h"

#include <malloc.h>

#include <algorithm>

#include "runtime/machine.h"

namespace sluice::server {
namespace {

// What malloc keeps of freed memory looks taken. It is handed back whenever
// this much more seems to be.
constexpr size_t kTrimAfterBytes = 16 << 20;

}  // namespace

MemoryLimit::MemoryLimit(size_t fixed)
    : fixed_(fixed),
      free_at_start_(FreeMemory()),
      room_after_trim_(free_at_start_) {
  // Left to itself, malloc learns to keep twice the largest body in the arena
  // of each thread: under a limit of 64 MB, six times as much as was in use.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

size_t MemoryLimit::Update(size_t used) {
  // Memory that is leased but not yet written counts twice in this sum.
  const auto measure = [&] {
    return std::min(FreeMemory() + used, free_at_start_);
  };
  size_t room = measure();
  if (room + kTrimAfterBytes < room_after_trim_) {
    ReturnFreedMemory();
    room_after_trim_ = room = measure();
  }
  room_after_trim_ = std::max(room_after_trim_, room);
  // The rest is for what nobody counts: stacks, plans and the allocator's
  // waste.
  return fixed_ > 0 ? fixed_ : room / 4 * 3;
}

}  // namespace sluice::server
