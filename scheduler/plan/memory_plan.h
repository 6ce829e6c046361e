// The third stage of planning: where each tensor of a schedule lives, and until
// when.

#ifndef SCHEDULER_PLAN_MEMORY_PLAN_H_
#define SCHEDULER_PLAN_MEMORY_PLAN_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "scheduler/graph_view.h"
#include "scheduler/plan/arena_layout.h"
#include "scheduler/plan/schedule.h"

namespace sluice {

// The place of one output. Consumers borrow its Tensor, and a
// Switch, an Identity or an inlined Enter or Exit names the slot of its input.
struct Slot {
  enum Storage {
    // Bound when the iteration is made, or its sizes change.
    kConstant,
    kArena,
    // Bound for each run.
    kFeed,
    // Filled by its producer, with pooled bytes or a reference to another
    // tensor's, and emptied where `live_until` says.
    kCounted,
  };

  bool prebound() const { return storage == kConstant || storage == kArena; }

  Storage storage = kArena;
  Output output;
  const TensorInfo* info = nullptr;
  TypeId type = 0;
  // For kConstant, unless it holds sizes: the elements, or a weight's handle.
  Tensor constant;
  // The slot whose bytes it may view; otherwise itself.
  SlotId root = 0;
  // For kArena: its place.
  int buffer = -1;
  size_t offset_in_buffer = 0;
  // Whether it is the last tensor written to its buffer.
  bool ends_buffer = false;
  // Whether its producer takes its bytes from the pool.
  bool pooled = false;
  // For an arena root, that of its views too.
  Lifetime lifetime;
};

// An assignment to a loop variable: a copy into the arena, or a new reference.
struct Move {
  SlotId from = 0;
  SlotId to = 0;
};

// The types of the tensors that share a stretch of the arena.
using Block = absl::InlinedVector<TypeId, 4>;

struct MemoryPlan {
  struct LoopMoves {
    std::vector<Move> entering;
    // In this order, they act as if at once.
    std::vector<Move> continuing;
  };

  // The slot that readers of `output` borrow.
  SlotId SlotOf(const Graph& graph, Output output) const;
  // The same for input i of a kernel or a crossing, which may be a handle.
  SlotId OperandSlot(const PreparedGraph& prepared, NodeId node, int i) const;

  std::vector<Slot> slots;
  std::vector<Buffer> buffers;
  // The arena starts with the buffers of fixed size, and the blocks follow.
  size_t fixed_bytes = 0;
  std::vector<Block> blocks;
  // The first of the consecutive slots that a node writes.
  absl::flat_hash_map<NodeId, SlotId> written;
  absl::flat_hash_map<NodeId, SlotId> passed_on;
  absl::flat_hash_map<const void*, SlotId> constants;
  absl::flat_hash_map<const Weight*, SlotId> handles;
  // For a late kernel: an InputMask of the pooled tensors that it reads last.
  absl::flat_hash_map<NodeId, uint32_t> spent;
  absl::flat_hash_map<FrameId, LoopMoves> loops;
};

// Adds the types of its slots to the table.
absl::StatusOr<MemoryPlan> PlanMemory(PreparedGraph& prepared,
                                      const Schedule& schedule);

}  // namespace sluice

#endif  // SCHEDULER_PLAN_MEMORY_PLAN_H_
