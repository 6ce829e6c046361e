#ifndef SCHEDULER_PLAN_BINDING_H_
#define SCHEDULER_PLAN_BINDING_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/tensor/symbols.h"
#include "scheduler/plan/plan.h"

namespace sluice {

// All that the sizes of a request add to its Plan: types, kernels and places in
// the arenas. Each Executor has its own, so binding takes no lock, and changes
// only what differs from the last request.
class Binding {
 public:
  explicit Binding(const Plan& plan);

  // Whether these are the shapes that it is bound to.
  bool IsFor(absl::Span<const Tensor> feeds) const {
    bool same = version_ > 0;
    for (size_t i = 0; same && i < feeds.size(); ++i) {
      same = Admits(type(plan_.feed_types[i]), feeds[i]);
    }
    return same;
  }
  // Returns false, changing nothing, if they are not for this plan.
  bool Bind(absl::Span<const Tensor> feeds);
  void BindNominal();
  // Changes whenever the rest does.
  uint64_t version() const { return version_; }

  // Its dimensions are numbers, unless data decides them.
  const TensorInfo& type(TypeId id) const { return types_[id].info; }
  // A tensor of a sized type with no place yet. If the type is impossible, it
  // is empty, and the kernel that would have made it fails.
  const Tensor& blank(TypeId id) const { return types_[id].blank; }
  const PreparedNode& kernel(KindId id) const { return kernels_[id]; }

  size_t arena_bytes(FrameId frame) const { return blocks_[frame].back(); }
  // The buffers of fixed size, whose block is -1, start the arena.
  size_t OffsetOf(FrameId frame, int block) const {
    return block < 0 ? 0 : blocks_[frame][block];
  }
  // Whether a second thread could find anything to do.
  bool can_use_threads() const { return can_use_threads_; }

 private:
  struct BoundType {
    TensorInfo info;
    Tensor blank;
    size_t bytes = 0;
    bool possible = true;
    uint64_t version = 0;  // in which it last changed
  };

  void Update();
  void SetType(TypeId id, TensorInfo info);
  void Prepare(KindId id);
  absl::Status Check(const KernelKind& kind, const PreparedNode& node) const;
  void LayOut(const MemoryPlan& memory, std::vector<size_t>& blocks) const;

  const Plan& plan_;
  Sizes sizes_;
  Sizes next_sizes_;
  uint64_t version_ = 0;
  std::vector<BoundType> types_;
  std::vector<PreparedNode> kernels_;  // of the plan's sized kinds
  // By frame: where each block starts, and then where the arena ends.
  std::vector<std::vector<size_t>> blocks_;
  bool can_use_threads_ = false;
};

}  // namespace sluice

#endif  // SCHEDULER_PLAN_BINDING_H_
