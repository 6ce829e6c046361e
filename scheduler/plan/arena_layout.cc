#include "scheduler/plan/arena_layout.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <queue>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "scheduler/size_class.h"

namespace sluice {
namespace {

// Fitting compares each buffer with all before it, so only the largest get it.
constexpr size_t kMostFitted = 384;
constexpr size_t kMostRecyclingTries = 4;

size_t End(const Buffer& buffer) {
  return buffer.offset + AlignedSize(buffer.bytes);
}

// Largest first, each into the tightest gap among those it may not overlap.
size_t Fit(const ReallocationGraph& reallocation,
           absl::Span<Buffer* const> buffers) {
  std::vector<const Buffer*> placed;  // by offset
  size_t arena = 0;
  for (Buffer* buffer : buffers) {
    size_t free_from = 0;
    size_t tightest = SIZE_MAX;
    for (const Buffer* other : placed) {
      if (reallocation.MayShare(buffer->lifetime, other->lifetime)) continue;
      const size_t gap = other->offset - std::min(free_from, other->offset);
      if (gap >= buffer->bytes && gap < tightest) {
        tightest = gap;
        buffer->offset = free_from;
      }
      free_from = std::max(free_from, End(*other));
    }
    if (tightest == SIZE_MAX) buffer->offset = free_from;
    arena = std::max(arena, End(*buffer));
    placed.insert(
        std::ranges::upper_bound(placed, buffer->offset, {}, &Buffer::offset),
        buffer);
  }
  return arena;
}

// In order of writing, each into the block of a recently ended buffer of its
// size class. To follow that block's last user is to follow all before it.
size_t Recycle(const ReallocationGraph& reallocation,
               absl::Span<Buffer*> buffers, size_t arena) {
  std::ranges::stable_sort(buffers, {},
                           [](Buffer* b) { return b->lifetime.written; });
  using Ending = std::pair<StepId, size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> in_use;
  absl::flat_hash_map<size_t, std::vector<const Buffer*>> ended;
  for (size_t i = 0; i < buffers.size(); ++i) {
    Buffer& buffer = *buffers[i];
    for (; !in_use.empty() && in_use.top().first < buffer.lifetime.written;
         in_use.pop()) {
      const Buffer* done = buffers[in_use.top().second];
      ended[ClassSize(done->bytes)].push_back(done);
    }
    std::vector<const Buffer*>& candidates = ended[ClassSize(buffer.bytes)];
    const auto last_try =
        candidates.rbegin() + static_cast<ptrdiff_t>(std::min(
                                  candidates.size(), kMostRecyclingTries));
    const auto found =
        std::find_if(candidates.rbegin(), last_try, [&](const Buffer* other) {
          return reallocation.EndsBefore(other->lifetime, buffer.lifetime);
        });
    if (found == last_try) {
      buffer.offset = std::exchange(arena, arena + ClassSize(buffer.bytes));
    } else {
      buffer.offset = (*found)->offset;
      candidates.erase(std::next(found).base());
    }
    if (!buffer.lifetime.outlasts_steps) {
      in_use.emplace(std::ranges::max(buffer.lifetime.live_until), i);
    }
  }
  return arena;
}

}  // namespace

size_t LayOutArena(const ReallocationGraph& reallocation,
                   std::vector<Buffer>& buffers) {
  std::vector<Buffer*> by_size;
  for (Buffer& buffer : buffers) {
    if (buffer.bytes > 0) by_size.push_back(&buffer);
  }
  std::ranges::stable_sort(by_size, std::greater(), &Buffer::bytes);
  const absl::Span<Buffer*> all = absl::MakeSpan(by_size);
  const size_t fitted = std::min(all.size(), kMostFitted);
  return Recycle(reallocation, all.subspan(fitted),
                 Fit(reallocation, all.first(fitted)));
}

}  // namespace sluice
