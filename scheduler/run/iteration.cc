#include "scheduler/run/iteration.h"

#include <algorithm>
#include <new>

#include "kernels/huge_pages.h"

namespace sluice {
namespace {

Tensor NewArena(size_t bytes) {
  // Never empty: a null address marks a slot as not yet filled.
  const Shape shape = {std::max<int64_t>(bytes, 1)};
  constexpr size_t kWorthHugePages = 512 << 10;
  auto arena = bytes < kWorthHugePages
                   ? AllocateTensor(DType::kUint8, shape)
                   : AllocateInHugePages(DType::kUint8, shape);
  if (!arena.ok()) throw std::bad_alloc();
  return *std::move(arena);
}

}  // namespace

Iteration::Iteration(const FramePlan& frame_plan)
    : frame_plan(frame_plan),
      arena(NewArena(frame_plan.memory.arena_bytes)),
      slots(frame_plan.memory.slots.size()),
      flags(frame_plan.view.num_flags),
      counters(frame_plan.view.counters.size()),
      dynamic_kernels(frame_plan.view.num_dynamic_kernels),
      trips(frame_plan.view.loops.size()),
      children(frame_plan.num_children) {
  for (size_t id = 0; id < slots.size(); ++id) {
    const Slot& slot = frame_plan.memory.slots[id];
    if (slot.storage == Slot::kConstant) {
      slots[id] = *slot.info->value;
      if (!slots[id].data())
        TensorAccess::Bind(slots[id], arena.data(), nullptr);
    } else if (slot.storage == Slot::kArena) {
      const size_t offset =
          frame_plan.memory.buffers[slot.buffer].offset + slot.offset_in_buffer;
      slots[id] = Tensor::View(slot.info->dtype, arena.data<char>() + offset,
                               slot.info->dims);
    }
  }
  bound.reserve(frame_plan.view.bound.size());
  for (const SlotId id : frame_plan.view.bound)
    bound.push_back(slots[id].mutable_data());
  flags[kAlwaysFlag].Set(true);
}

void Iteration::Begin() {
  for (size_t i = 0; i < counters.size(); ++i) {
    counters[i].store(frame_plan.view.counters[i], std::memory_order_relaxed);
  }
}

void Iteration::End() {
  for (const SlotId id : frame_plan.counted_slots) Empty(slots[id]);
  std::ranges::fill(children, nullptr);
  dead_exits.clear();
  outstanding.store(0, std::memory_order_relaxed);
}

}  // namespace sluice
