#include "scheduler/run/iteration.h"

#include <algorithm>
#include <new>

#include "kernels/huge_pages.h"

namespace sluice {
namespace {

constexpr size_t kMostSpareBytes = size_t{256} << 20;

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
      slots(frame_plan.memory.slots.size()),
      bound(frame_plan.view.bound.size()),
      flags(frame_plan.view.num_flags),
      counters(frame_plan.view.counters.size()),
      late_kernels(frame_plan.view.num_late_kernels),
      trips(frame_plan.view.loops.size()),
      children(frame_plan.num_children) {
  for (size_t id = 0; id < slots.size(); ++id) {
    slots[id] = frame_plan.memory.slots[id].constant;
    // A null address marks a slot as not yet filled.
    if (slots[id].dtype() != DType::kUnknown && slots[id].data() == nullptr) {
      TensorAccess::Bind(slots[id], this, nullptr);
    }
  }
  flags[kAlwaysFlag].Set(true);
}

[[gnu::noinline]] void Iteration::Rebind(const Binding& binding) {
  const FrameId id = frame_plan.schedule.frame;
  const size_t bytes = binding.arena_bytes(id);
  if (arena.data() == nullptr || arena.bytes() < bytes) {
    // Room to grow costs nothing until it is touched.
    const bool grows = !frame_plan.memory.blocks.empty();
    arena = {};
    arena =
        NewArena(grows ? bytes + std::min(7 * bytes, kMostSpareBytes) : bytes);
  }
  for (const BoundSlot& slot : frame_plan.bound_slots) {
    Tensor& tensor = slots[slot.id];
    if (slot.holds_sizes) {
      tensor = *binding.type(slot.type).value;
      continue;
    }
    const Tensor& blank = binding.blank(slot.type);
    if (!HaveSameType(tensor, blank)) tensor = blank;
    TensorAccess::Bind(
        tensor,
        arena.data<char>() + binding.OffsetOf(id, slot.block) + slot.offset,
        nullptr);
  }
  for (size_t i = 0; i < bound.size(); ++i) {
    bound[i] = slots[frame_plan.view.bound[i]].mutable_data();
  }
  version = binding.version();
}

void Iteration::Begin(const Binding& binding) {
  if (version != binding.version()) Rebind(binding);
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
