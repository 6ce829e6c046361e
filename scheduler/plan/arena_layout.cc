#include "scheduler/plan/arena_layout.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <queue>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "scheduler/size_class.h"

namespace sluice {
namespace {

// Fitting compares each buffer with all before it, so only the largest get it.
constexpr size_t kMostFitted = 384;
// Each strand that runs beside this one may have left a buffer that is not
// free.
constexpr size_t kMostRecyclingTries = 32;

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

// Largest first, each into the smallest block whose members it may overlap.
int FitBlocks(const ReallocationGraph& reallocation,
              absl::Span<Buffer* const> buffers) {
  std::vector<std::vector<const Buffer*>> blocks;
  for (Buffer* buffer : buffers) {
    const auto may_share = [&](const Buffer* other) {
      return reallocation.MayShare(buffer->lifetime, other->lifetime);
    };
    // Among blocks of one size the first, so that the later ones stay cold.
    for (int block = 0; block < blocks.size(); ++block) {
      if ((buffer->block < 0 ||
           blocks[block][0]->bytes < blocks[buffer->block][0]->bytes) &&
          std::ranges::all_of(blocks[block], may_share)) {
        buffer->block = block;
      }
    }
    if (buffer->block < 0) {
      buffer->block = static_cast<int>(blocks.size());
      blocks.emplace_back();
    }
    blocks[buffer->block].push_back(buffer);
  }
  return static_cast<int>(blocks.size());
}

// In order of writing, each into the place of a recently ended buffer of its
// size class, or else a new one. To follow that place's last user is to follow
// all before it.
void Recycle(const ReallocationGraph& reallocation, absl::Span<Buffer*> buffers,
             absl::FunctionRef<void(Buffer&)> place_anew) {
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
      place_anew(buffer);
    } else {
      buffer.offset = (*found)->offset;
      buffer.block = (*found)->block;
      candidates.erase(std::next(found).base());
    }
    if (!buffer.lifetime.outlasts_steps) {
      in_use.emplace(std::ranges::max(buffer.lifetime.live_until), i);
    }
  }
}

std::vector<Buffer*> LargestFirst(std::vector<Buffer>& buffers, bool varying) {
  std::vector<Buffer*> by_size;
  for (Buffer& buffer : buffers) {
    if (buffer.varies == varying && (varying || buffer.bytes > 0)) {
      by_size.push_back(&buffer);
    }
  }
  std::ranges::stable_sort(by_size, std::greater(), &Buffer::bytes);
  return by_size;
}

}  // namespace

size_t LayOutArena(const ReallocationGraph& reallocation,
                   std::vector<Buffer>& buffers) {
  std::vector<Buffer*> by_size = LargestFirst(buffers, /*varying=*/false);
  const absl::Span<Buffer*> all = absl::MakeSpan(by_size);
  const size_t fitted = std::min(all.size(), kMostFitted);
  size_t arena = Fit(reallocation, all.first(fitted));
  Recycle(reallocation, all.subspan(fitted), [&](Buffer& buffer) {
    buffer.offset = std::exchange(arena, arena + ClassSize(buffer.bytes));
  });
  return arena;
}

int FormBlocks(const ReallocationGraph& reallocation,
               std::vector<Buffer>& buffers) {
  std::vector<Buffer*> by_size = LargestFirst(buffers, /*varying=*/true);
  const absl::Span<Buffer*> all = absl::MakeSpan(by_size);
  const size_t fitted = std::min(all.size(), kMostFitted);
  int blocks = FitBlocks(reallocation, all.first(fitted));
  Recycle(reallocation, all.subspan(fitted),
          [&](Buffer& buffer) { buffer.block = blocks++; });
  return blocks;
}

}  // namespace sluice
