#include "scheduler/run/frame_state.h"

#include <utility>

#include "absl/container/flat_hash_set.h"

namespace sluice {

// A loop as started by one iteration of its parent.
struct FrameInstance {
  struct Token {
    const Crossing* crossing;
    bool live;
    Tensor value;
  };

  FrameId id = kRootFrame;
  Iteration* parent = nullptr;  // null while it is spare
  size_t missing_enters = 0;
  int64_t next_number = 0;
  std::vector<std::unique_ptr<Iteration>> open;  // oldest first
  std::vector<Token> invariants;
  // For the next iteration, while too many are open.
  std::vector<Token> held;
  // The parent takes one token from each Exit.
  absl::flat_hash_set<const Crossing*> exited;
};

// Both have room for all that were made, so that putting one back cannot fail.
struct FrameState::Spares {
  std::vector<FrameInstance*> frames;
  std::vector<std::unique_ptr<Iteration>> iterations;
  size_t frames_made = 0;
  size_t iterations_made = 0;
};

namespace {

void Deliver(Iteration& to, const Crossing& crossing, const Tensor* value,
             ReadyStrands& ready) {
  if (value) to.slots[crossing.slot] = *value;
  to.flags[crossing.flag].Set(value != nullptr);
  ready.Add(to, crossing.strand);
}

void Deliver(Iteration& to, const std::vector<FrameInstance::Token>& tokens,
             ReadyStrands& ready) {
  for (const FrameInstance::Token& token : tokens) {
    Deliver(to, *token.crossing, token.live ? &token.value : nullptr, ready);
  }
}

void Leave(FrameInstance& frame, const Crossing& exit, const Tensor* value,
           ReadyStrands& ready) {
  if (frame.exited.insert(&exit).second)
    Deliver(*frame.parent, exit, value, ready);
}

// acq_rel: whoever ends an iteration must see all that its strands wrote.
bool WasLast(Iteration& iteration) {
  return iteration.outstanding.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

}  // namespace

FrameState::FrameState(const Plan& plan, const Binding& binding,
                       BufferPool& pool)
    : plan_(plan),
      binding_(binding),
      pool_(pool),
      spares_(plan.crossings.empty() ? 0 : plan.frame_plans.size()) {}

FrameState::~FrameState() = default;

absl::Status FrameState::Send(Iteration& from, const Crossing& crossing,
                              const Tensor* value, ReadyStrands& ready) {
  const std::lock_guard lock(mutex_);
  if (crossing.kind == Crossing::kNextIteration) {
    return value ? Continue(from, crossing, *value, ready) : absl::OkStatus();
  }
  if (crossing.kind != Crossing::kExit)
    return Enter(from, crossing, value, ready);
  // A dead Exit counts only if its iteration turns out to be the last.
  if (value) {
    Leave(*from.frame, crossing, value, ready);
  } else {
    from.dead_exits.push_back(&crossing);
  }
  return absl::OkStatus();
}

absl::Status FrameState::Enter(Iteration& from, const Crossing& crossing,
                               const Tensor* value, ReadyStrands& ready) {
  FrameInstance*& frame =
      from.children[plan_.frame_plans[crossing.frame]->position];
  if (frame == nullptr) {
    Spares& spares = spares_[crossing.frame];
    if (spares.frames.empty()) {
      spares.frames.reserve(2 * ++spares.frames_made);
      spares.frames.push_back(
          frames_.emplace_back(std::make_unique<FrameInstance>()).get());
    }
    frame = spares.frames.back();
    spares.frames.pop_back();
    frame->id = crossing.frame;
    frame->parent = &from;
    frame->missing_enters = plan_.prepared.frames[crossing.frame].enters.size();
    frame->next_number = 0;
    ++open_frames_;
    from.outstanding.fetch_add(1, std::memory_order_relaxed);
    RETURN_IF_ERROR(OpenIteration(*frame, ready));
  }
  if (frame->open.empty()) return absl::OkStatus();  // The run has failed.
  --frame->missing_enters;
  if (crossing.kind == Crossing::kVariable) {
    Deliver(*frame->open.front(), crossing, value, ready);
    return absl::OkStatus();
  }
  frame->invariants.push_back(
      {&crossing, value != nullptr, value ? *value : Tensor()});
  for (const auto& iteration : frame->open)
    Deliver(*iteration, crossing, value, ready);
  return absl::OkStatus();
}

absl::Status FrameState::Continue(Iteration& from, const Crossing& crossing,
                                  const Tensor& value, ReadyStrands& ready) {
  FrameInstance& frame = *from.frame;
  const size_t next = from.number + 1 - frame.open.front()->number;
  if (next == frame.open.size()) {
    if (next >= plan_.prepared.frames[frame.id].parallel_iterations) {
      frame.held.push_back({&crossing, true, value});
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(OpenIteration(frame, ready));
  }
  Deliver(*frame.open[next], crossing, &value, ready);
  return absl::OkStatus();
}

absl::Status FrameState::OpenIteration(FrameInstance& frame,
                                       ReadyStrands& ready) {
  const FramePlan& frame_plan = *plan_.frame_plans[frame.id];
  Spares& spares = spares_[frame.id];
  if (spares.iterations.empty()) {
    spares.iterations.reserve(2 * ++spares.iterations_made);
    spares.iterations.push_back(std::make_unique<Iteration>(frame_plan));
  }
  frame.open.reserve(plan_.prepared.frames[frame.id].parallel_iterations);
  spares.iterations.back()->Begin(binding_);
  RETURN_IF_ERROR(pool_.Reserve(binding_.arena_bytes(frame.id)));
  Iteration& iteration =
      *frame.open.emplace_back(std::move(spares.iterations.back()));
  spares.iterations.pop_back();
  iteration.frame = &frame;
  iteration.number = frame.next_number++;
  Deliver(iteration, frame.invariants, ready);
  Deliver(iteration, frame.held, ready);
  frame.held.clear();
  return absl::OkStatus();
}

absl::Status FrameState::FinishStrand(Iteration& iteration,
                                      ReadyStrands& ready) {
  // The count reaches zero only under the lock. Otherwise another thread could
  // end and reuse the iteration before this one looked at its frame.
  int32_t count = iteration.outstanding.load(std::memory_order_relaxed);
  while (count > 1) {
    if (iteration.outstanding.compare_exchange_weak(
            count, count - 1, std::memory_order_acq_rel)) {
      return absl::OkStatus();
    }
  }
  const std::lock_guard lock(mutex_);
  return WasLast(iteration) ? EndFinished(iteration.frame, ready)
                            : absl::OkStatus();
}

absl::Status FrameState::EndFinished(FrameInstance* frame,
                                     ReadyStrands& ready) {
  while (frame != nullptr && frame->missing_enters == 0 &&
         frame->open.front()->outstanding.load(std::memory_order_acquire) ==
             0) {
    if (frame->open.size() > 1 || !frame->held.empty()) {
      EndOldest(*frame);
      if (!frame->held.empty()) RETURN_IF_ERROR(OpenIteration(*frame, ready));
      continue;
    }
    for (const Crossing* exit : frame->open.front()->dead_exits) {
      Leave(*frame, *exit, nullptr, ready);
    }
    Iteration& parent = *frame->parent;
    parent.children[plan_.frame_plans[frame->id]->position] = nullptr;
    EndFrame(*frame);
    frame = WasLast(parent) ? parent.frame : nullptr;
  }
  return absl::OkStatus();
}

void FrameState::EndOldest(FrameInstance& frame) {
  Iteration& oldest = *frame.open.front();
  oldest.End();
  pool_.Unreserve(binding_.arena_bytes(frame.id));
  spares_[frame.id].iterations.push_back(std::move(frame.open.front()));
  frame.open.erase(frame.open.begin());
}

void FrameState::EndFrame(FrameInstance& frame) {
  while (!frame.open.empty()) EndOldest(frame);
  frame.parent = nullptr;
  frame.invariants.clear();
  frame.held.clear();
  frame.exited.clear();
  spares_[frame.id].frames.push_back(&frame);
  --open_frames_;
}

void FrameState::ForEachOpenIteration(
    absl::FunctionRef<void(const Iteration&)> visit) const {
  for (const auto& frame : frames_) {
    for (const auto& iteration : frame->open) visit(*iteration);
  }
}

void FrameState::DropSpares() {
  for (Spares& spares : spares_) {
    spares.iterations.clear();
    spares.iterations_made = 0;
  }
}

void FrameState::EndAll() {
  for (size_t i = 0; open_frames_ > 0; ++i) {
    if (frames_[i]->parent != nullptr) EndFrame(*frames_[i]);
  }
}

}  // namespace sluice
