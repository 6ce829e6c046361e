// What the executor runs: one frame's strands as NodeItems in one block. It is
// immutable, and shared by all iterations of all runs.

#ifndef SCHEDULER_GRAPH_VIEW_H_
#define SCHEDULER_GRAPH_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "graph/analysis/frames.h"
#include "kernels/kernel.h"
#include "kernels/simd/program.h"

namespace sluice {

// An iteration has one Tensor for each slot.
using SlotId = uint32_t;

// An iteration has one flag for each predicate, set if it holds. Whoever
// computes one writes the same value as anyone else would.
using FlagId = uint32_t;
inline constexpr FlagId kAlwaysFlag = 0;
inline constexpr FlagId kNeverFlag = 1;

// What follows from a NodeItem, whether it was live or dead.
struct Action {
  enum Kind : uint8_t {
    // Marks flag `target` dead, for a skipped item that would have computed it.
    kKill,
    // Tells the run that fetch `target` is live, if `flag` is.
    kFetch,
    // Empties slot `target`, or poisons it if it is in the arena and `flag` is
    // live. With a `counter`, only the last of the live-until set does.
    kRelease,
    // An edge to the head of strand `target`.
    kSignal,
    // An edge to input `counter` of the eager Merge that heads strand `target`,
    // live if `flag` is.
    kOffer,
    // The same from a loop's Enter: if dead, it does not wait for a back edge.
    kOfferFirst,
  };
  static constexpr uint32_t kNoCounter = UINT32_MAX;

  Kind kind;
  uint32_t target;
  uint32_t counter = kNoCounter;
  FlagId flag = kAlwaysFlag;
};

// Its operands and then its Actions lie right behind it.
struct NodeItem {
  enum Opcode : uint8_t {
    kNothing,
    // Calls `direct` on the three bound addresses that start at `index`.
    kDirect,
    // Does the work of the kDirect items that follow, one for each operand, in
    // one call of `program`, and jumps over them. A watched run passes it by.
    kProgram,
    // These run a kernel from the operand slots into the slots at `output`. It
    // is `kernel`, or that of the Binding's kind `index`, with outputs that are
    // all bound;
    kKernel,
    kSizedKernel,
    // or one of those with some that are not; or the iteration's late kernel
    // `index`, whose `spent` inputs it may overwrite.
    kUnboundKernel,
    kLateKernel,
    // Sets `flag` if all the operand flags are.
    kConjoin,
    // A Switch: sets flags operand 1 (false) and 2 (true) from slot operand 0.
    kBranch,
    // If `flag` is dead, has its actions and jumps. Otherwise does neither.
    kGuard,
    // Operands are (slot, flag) pairs. Assigns a live one to `output`, and sets
    // `flag`. An eager one takes the choice from counter `index`.
    kMerge,
    kEagerMerge,
    // Operands are (from, to, bytes) assignments for inlined loop `index`.
    kLoopBegin,
    kLoopBack,
    // Passes slot operand 0, live if `flag` is, through the node's Crossing.
    kSend,
    kEndOfStrand,
  };
  enum Bits : uint8_t {
    kHasActions = 1 << 0,
    // Looks at the deadline and for failures elsewhere.
    kPolls = 1 << 1,
    // A grain of work follows, so strands made ready go to other threads.
    kHandsOff = 1 << 2,
  };
  // In place of a number of bytes to copy.
  static constexpr uint32_t kByReference = UINT32_MAX;
  static constexpr uint32_t kAsBound = UINT32_MAX - 1;

  absl::Span<const uint32_t> operands() const {
    return {reinterpret_cast<const uint32_t*>(this + 1), num_operands};
  }
  absl::Span<const Action> actions() const {
    return {reinterpret_cast<const Action*>(operands().end()), num_actions};
  }
  const NodeItem* Offset(ptrdiff_t bytes) const {
    return reinterpret_cast<const NodeItem*>(
        reinterpret_cast<const std::byte*>(this) + bytes);
  }

  Opcode opcode = kNothing;
  uint8_t bits = 0;
  bool wants_index = false;  // whether a Merge's output 1 is read
  uint32_t size = 0;         // bytes to the next item
  uint32_t num_operands = 0;
  uint32_t num_actions = 0;
  NodeId node = kNoNode;
  uint32_t index = 0;
  union {
    SlotId output = 0;
    int32_t jump;  // in bytes, for kProgram, kGuard and kLoopBack
  };
  union {
    FlagId flag = kAlwaysFlag;
    uint32_t direct_n;
    uint32_t spent;
    uint32_t trips_per_poll;  // for kLoopBack, less one: a mask
  };
  union {
    const Kernel* kernel = nullptr;
    Kernel::Direct direct;
    simd::Program program;
    uint32_t merged_bytes;
  };
};

struct StrandItem {
  uint32_t first_item = 0;  // a byte offset
  // Whether it holds a grain of work, and so is worth a task.
  bool heavy = false;
  // For an eager Merge at its head: the counter that receives the position of
  // the chosen input. The next one counts down the inputs that are not yet
  // dead.
  uint32_t choice = 0;
};

struct GraphView {
  static constexpr int32_t kUndecided = -1;
  static constexpr int32_t kAllDead = -2;

  const NodeItem* FirstItem(uint32_t strand) const {
    return reinterpret_cast<const NodeItem*>(items.get() +
                                             strands[strand].first_item);
  }

  std::unique_ptr<std::byte[]> items;
  std::vector<StrandItem> strands;
  // Each iteration starts from these. The first are the strands' pending
  // counts.
  std::vector<int32_t> counters;
  uint32_t num_flags = 2;
  uint32_t num_late_kernels = 0;
  // The slots whose addresses kDirect items use.
  std::vector<SlotId> bound;
  // The `index` of each inlined loop's items.
  absl::flat_hash_map<FrameId, uint32_t> loops;
};

// Where an Enter, Exit or NextIteration arrives in the iteration it is sent to.
struct Crossing {
  enum Kind : uint8_t { kVariable, kInvariant, kExit, kNextIteration };

  Kind kind = kVariable;
  FrameId frame = kRootFrame;  // the inner of the two
  SlotId slot = 0;
  FlagId flag = kAlwaysFlag;
  uint32_t strand = 0;
};
using Crossings = absl::flat_hash_map<NodeId, Crossing>;

}  // namespace sluice

#endif  // SCHEDULER_GRAPH_VIEW_H_
