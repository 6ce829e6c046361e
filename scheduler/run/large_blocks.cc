#include "scheduler/run/large_blocks.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/huge_pages.h"

namespace sluice {
namespace {

// A range takes memory only as far as it is touched.
constexpr size_t kLeastRangeBytes = size_t{64} << 20;

}  // namespace

void* LargeBlocks::Take(size_t bytes) {
  for (Range& range : ranges_) {
    if (void* block = TakeFrom(range, bytes)) return block;
  }
  FreeIdle();  // They have proved too short.
  const size_t size = std::max(kLeastRangeBytes, bytes + bytes / 2);
  auto pages = AllocateInHugePages(DType::kUint8, {static_cast<int64_t>(size)});
  if (!pages.ok()) return nullptr;
  ranges_.push_back({*std::move(pages), {{0, size}}});
  return TakeFrom(ranges_.back(), bytes);
}

void* LargeBlocks::TakeFrom(Range& range, size_t bytes) {
  if (range.gaps.capacity() < range.blocks + 2) {
    range.gaps.reserve(2 * range.blocks + 8);
  }
  const auto gap = std::ranges::find_if(range.gaps, [&](const Gap& candidate) {
    return candidate.end - candidate.begin >= bytes;
  });
  if (gap == range.gaps.end()) return nullptr;
  const size_t begin = std::exchange(gap->begin, gap->begin + bytes);
  if (gap->begin == gap->end) range.gaps.erase(gap);
  ++range.blocks;
  return range.bytes.mutable_data<char>() + begin;
}

void LargeBlocks::Return(void* block, size_t bytes) {
  const auto offset_in = [&](const Range& range) {
    return reinterpret_cast<uintptr_t>(block) -
           reinterpret_cast<uintptr_t>(range.bytes.data());
  };
  Range& range = *std::ranges::find_if(ranges_, [&](const Range& candidate) {
    return offset_in(candidate) < candidate.bytes.bytes();
  });
  --range.blocks;
  Gap freed = {offset_in(range), offset_in(range) + bytes};
  std::vector<Gap>& gaps = range.gaps;
  auto next = std::ranges::lower_bound(gaps, freed.begin, {}, &Gap::begin);
  if (next != gaps.end() && next->begin == freed.end) {
    freed.end = next->end;
    next = gaps.erase(next);
  }
  if (next != gaps.begin() && std::prev(next)->end == freed.begin) {
    std::prev(next)->end = freed.end;
  } else {
    gaps.insert(next, freed);
  }
}

void LargeBlocks::FreeIdle() {
  std::erase_if(ranges_, [](const Range& range) { return range.blocks == 0; });
}

}  // namespace sluice
