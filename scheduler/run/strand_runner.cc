// The dispatch loop.

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_join.h"
#include "kernels/run_kernel.h"
#include "scheduler/run/executor.h"

namespace sluice {
namespace {

// Loop counters and small vectors are most of what is copied, and a call to
// memcpy would cost more than the op that made them.
[[gnu::always_inline]] inline void Assign(const Tensor& from, Tensor& to,
                                          uint32_t bytes) {
  const char* source = from.data<char>();
  char* target = to.mutable_data<char>();
  if (bytes == 8) {
    std::memcpy(target, source, 8);
  } else if (bytes == 4) {
    std::memcpy(target, source, 4);
  } else if (bytes == NodeItem::kByReference) {
    to = from;
  } else {
    std::memcpy(target, source,
                bytes == NodeItem::kAsBound ? std::min(from.bytes(), to.bytes())
                                            : bytes);
  }
}

}  // namespace

// kWatched is for a run with an observer, or in a gang.
template <bool kWatched>
class StrandRunner {
 public:
  StrandRunner(Executor& executor, Iteration& iteration, ReadyStrands& ready)
      : executor_(executor),
        plan_(*executor.plan_),
        iteration_(iteration),
        ready_(ready),
        slots_(iteration.slots.data()),
        flags_(iteration.flags.data()) {}

  // Returns false if the run has failed or stopped.
  bool Run(const NodeItem* item) {
    void* const* const bound = iteration_.bound.data();
    for (;;) {
      if (!kWatched) item = RunPlainItems(item, bound);
      const NodeItem* next = item->Offset(item->size);
      const Turn turn = kWatched && executor_.in_gang() ? TurnAt(*item) : kOwn;
      if (turn == kStop) return false;
      switch (turn == kOwn ? item->opcode : NodeItem::kNothing) {
        case NodeItem::kNothing:
          break;
        case NodeItem::kDirect: {
          void* const* operands = bound + item->index;
          const auto call = [&] {
            item->direct(operands[0], operands[1], operands[2], item->direct_n);
            return absl::OkStatus();
          };
          if (!Invoke(*item, call)) return false;
          break;
        }
        case NodeItem::kProgram:
          if (kWatched) break;
          item->program(item->operands().data(), item->num_operands,
                        bound + item->index, item->direct_n);
          next = item->Offset(item->jump);
          break;
        case NodeItem::kKernel:
          if (!Invoke(*item, [&] { return item->kernel->run(Context(*item)); }))
            return false;
          break;
        case NodeItem::kSizedKernel:
          if (!RunSized(*item)) return false;
          break;
        case NodeItem::kUnboundKernel:
        case NodeItem::kLateKernel:
          if (!Invoke(*item, [&] { return RunUnbound(*item); })) return false;
          break;
        case NodeItem::kConjoin:
          flags_[item->flag].Set(std::ranges::all_of(
              item->operands(),
              [&](FlagId flag) { return flags_[flag].live(); }));
          break;
        case NodeItem::kBranch:
          if (!IsPredicate(*item)) return FailOnPredicate(*item);
          Branch(*item);
          break;
        case NodeItem::kGuard:
          if (flags_[item->flag].live()) {
            item = next;
            continue;
          }
          next = item->Offset(item->jump);
          break;
        case NodeItem::kMerge:
          if (!Merge(*item, FirstLiveInput(*item))) return false;
          break;
        case NodeItem::kEagerMerge:
          if (!Merge(*item, iteration_.counters[item->index].load(
                                std::memory_order_relaxed))) {
            return false;
          }
          break;
        case NodeItem::kLoopBegin:
          AssignVariables(*item);
          iteration_.trips[item->index] = 0;
          break;
        case NodeItem::kLoopBack:
          AssignVariables(*item);
          if ((iteration_.trips[item->index]++ & item->trips_per_poll) == 0 &&
              !executor_.MayContinue()) {
            return false;
          }
          next = item->Offset(item->jump);
          break;
        case NodeItem::kSend:
          if (!Send(*item)) return false;
          break;
        case NodeItem::kEndOfStrand:
          return true;
        default:
          __builtin_unreachable();
      }
      if (item->bits != 0 && !Conclude(*item)) return false;
      item = next;
    }
  }

 private:
  // Returns the first item that is none of the three kinds that make up most of
  // a small loop, or that has more to do. Their sizes are known, so the next
  // address waits for no load, and they take no jump through a table.
  const NodeItem* RunPlainItems(const NodeItem* item, void* const* bound) {
    for (;;) {
      if (item->opcode == NodeItem::kDirect && item->bits == 0) {
        void* const* operands = bound + item->index;
        item->direct(operands[0], operands[1], operands[2], item->direct_n);
        ++item;
      } else if (item->opcode == NodeItem::kGuard && item->bits == 0) {
        item = flags_[item->flag].live() ? item + 1 : item->Offset(item->jump);
      } else if (item->opcode == NodeItem::kGuard &&
                 flags_[item->flag].live()) {
        item = item->Offset(item->size);
      } else if (item->opcode == NodeItem::kBranch && item->bits == 0 &&
                 IsPredicate(*item)) {
        Branch(*item);
        item = item->Offset(item->size);
      } else {
        return item;
      }
    }
  }

  // Who does an item's work: this run, nobody yet, or the gang, which has.
  enum Turn : uint8_t { kOwn, kStop, kShared };

  Turn TurnAt(const NodeItem& item) {
    Executor::Membership& member = executor_.member_;
    if (std::exchange(member.stop.item, nullptr) == &item) {
      return member.computed ? kShared : kOwn;
    }
    const PreparedNode* node = KernelWithWeights(item);
    if (node != nullptr && node->kernel.run_together != nullptr) {
      member.stop = {&item, node};
    } else if (member.out_of_time.load(std::memory_order_relaxed)) {
      member.stop = {&item};
    }
    return member.stop.item != nullptr ? kStop : kOwn;
  }

  const PreparedNode* KernelWithWeights(const NodeItem& item) {
    if (item.opcode < NodeItem::kKernel || item.opcode > NodeItem::kLateKernel)
      return nullptr;
    const PreparedGraph& prepared = plan_.prepared;
    const Work& work = prepared.work[item.node];
    if (work.weights.empty()) return nullptr;
    if (item.opcode == NodeItem::kLateKernel) {
      return iteration_.late_kernels[item.index]
          .Ready(prepared, executor_.binding_, item.node, Context(item))
          .value_or(nullptr);
    }
    const KernelKind& kind = prepared.KindOf(item.node);
    return kind.varies ? &executor_.binding_.kernel(work.kind) : &kind.nominal;
  }

  Observer* observer() const {
    return kWatched ? executor_.control_.observer : nullptr;
  }

  KernelContext Context(const NodeItem& item) const {
    return {executor_, slots_, item.operands(), slots_ + item.output};
  }

  template <typename Call>
  bool Invoke(const NodeItem& item, Call call) {
    const absl::Status status =
        observer() ? observer()->OnKernel(EventAt(item), call) : call();
    return status.ok() || Fail(item, absl::Status(status));
  }

  bool RunSized(const NodeItem& item) {
    constexpr double kLongNs = 5'000;
    const PreparedNode& node = executor_.binding_.kernel(item.index);
    const Kernel& kernel = node.kernel;
    const auto call = [&] {
      if (kernel.direct == nullptr) {
        return kernel.run && kernel.view_offsets.empty()
                   ? kernel.run(Context(item))
                   : RunKernel(kernel, node.outputs, Context(item));
      }
      const absl::Span<const uint32_t> inputs = item.operands();
      kernel.direct(slots_[inputs[0]].data(),
                    slots_[inputs[inputs.size() > 1]].data(),
                    slots_[item.output].mutable_data(), kernel.direct_n);
      return absl::OkStatus();
    };
    return Invoke(item, call) &&
           (kernel.cost_ns < kLongNs || executor_.MayContinue());
  }

  [[gnu::noinline]] absl::Status RunUnbound(const NodeItem& item) {
    const Node& node = plan_.graph()[item.node];
    executor_.EmptyOutputs(iteration_, item);
    const Binding& binding = executor_.binding_;
    const KernelKind& kind = plan_.prepared.KindOf(item.node);
    if (item.opcode == NodeItem::kUnboundKernel) {
      const PreparedNode& prepared =
          kind.varies ? binding.kernel(item.index) : kind.nominal;
      // A view that these sizes allow, but the plan has not allowed for, is
      // copied.
      for (int port = 0;
           port < prepared.kernel.view_offsets.size() &&
           iteration_.frame_plan.memory.slots[item.output].root == item.output;
           ++port) {
        const TensorInfo& type = prepared.outputs[port];
        RETURN_IF_ERROR(
            Context(item).AllocateOutput(port, type.dtype, type.shape()));
      }
      RETURN_IF_ERROR(
          RunKernel(prepared.kernel, prepared.outputs, Context(item)));
    } else {
      RETURN_IF_ERROR(iteration_.late_kernels[item.index].Run(
          plan_.prepared, binding, item.node, item.spent, Context(item)));
    }
    // Consumers were planned on these descriptions, and check nothing again.
    for (size_t port = 0; port < node.outputs.size(); ++port) {
      const Tensor& output = slots_[item.output + port];
      const TensorInfo& planned = binding.type(kind.outputs[port]);
      if (!output.data() || !Admits(planned, output)) {
        return Invalid("output ", port, " is ", output.TypeString(),
                       ", but must be ", planned.ToString());
      }
    }
    return absl::OkStatus();
  }

  bool IsPredicate(const NodeItem& branch) const {
    const Tensor& test = slots_[branch.operands()[0]];
    return test.dtype() == DType::kBool && test.rank() == 0;
  }

  void Branch(const NodeItem& item) {
    const absl::Span<const uint32_t> operands = item.operands();
    const Tensor& test = slots_[operands[0]];
    const bool taken = *test.data<uint8_t>() != 0;
    flags_[operands[1]].Set(!taken);
    flags_[operands[2]].Set(taken);
  }

  int32_t FirstLiveInput(const NodeItem& item) const {
    const absl::Span<const uint32_t> operands = item.operands();
    for (size_t i = 0; i < operands.size(); i += 2) {
      if (flags_[operands[i + 1]].live()) return static_cast<int32_t>(i / 2);
    }
    return GraphView::kAllDead;
  }

  bool Merge(const NodeItem& item, int32_t chosen) {
    flags_[item.flag].Set(chosen >= 0);
    if (chosen < 0) return true;
    Assign(slots_[item.operands()[2 * static_cast<size_t>(chosen)]],
           slots_[item.output], item.merged_bytes);
    return !item.wants_index || WriteIndex(item, chosen);
  }

  [[gnu::noinline]] bool WriteIndex(const NodeItem& item, int32_t chosen) {
    Tensor& index = slots_[item.output + 1];
    if (!iteration_.frame_plan.memory.slots[item.output + 1].prebound() &&
        !executor_.Check(executor_.Allocate(DType::kInt32, {}, index))) {
      return false;
    }
    *index.mutable_data<int32_t>() = chosen;
    return true;
  }

  [[gnu::always_inline]] void AssignVariables(const NodeItem& item) {
    const absl::Span<const uint32_t> moves = item.operands();
    for (size_t i = 0; i < moves.size(); i += 3) {
      Assign(slots_[moves[i]], slots_[moves[i + 1]], moves[i + 2]);
    }
  }

  [[gnu::noinline]] bool Send(const NodeItem& item) {
    const Tensor* value =
        flags_[item.flag].live() ? &slots_[item.operands()[0]] : nullptr;
    return executor_.Check(executor_.frames_.Send(
        iteration_, plan_.crossings.at(item.node), value, ready_));
  }

  [[gnu::noinline]] bool Conclude(const NodeItem& item) {
    if ((item.bits & NodeItem::kPolls) && !executor_.MayContinue())
      return false;
    for (const Action& action : item.actions()) {
      switch (action.kind) {
        case Action::kKill:
          flags_[action.target].Set(false);
          break;
        case Action::kFetch:
          executor_.fetched_[action.target] = flags_[action.flag].live();
          break;
        case Action::kRelease:
          if (action.counter == Action::kNoCounter || Arrive(action.counter))
            Release(item, action);
          break;
        case Action::kSignal:
          Signal(action.target);
          break;
        case Action::kOffer:
        case Action::kOfferFirst:
          Offer(action);
          break;
      }
    }
    if (item.bits & NodeItem::kHandsOff) executor_.HandOff(ready_);
    return true;
  }

  // Returns true for the last arrival. acq_rel: whoever takes a count to zero
  // must see what all the others did before they arrived.
  bool Arrive(uint32_t counter) {
    return iteration_.counters[counter].fetch_sub(
               1, std::memory_order_acq_rel) == 1;
  }

  void Signal(uint32_t strand) {
    if (Arrive(strand)) ready_.Add(iteration_, strand);
  }

  void Offer(const Action& edge) {
    const uint32_t choice =
        iteration_.frame_plan.view.strands[edge.target].choice;
    const bool live = flags_[edge.flag].live();
    if (!live && edge.kind != Action::kOfferFirst && !Arrive(choice + 1))
      return;
    int32_t undecided = GraphView::kUndecided;
    if (iteration_.counters[choice].compare_exchange_strong(
            undecided,
            live ? static_cast<int32_t>(edge.counter) : GraphView::kAllDead,
            std::memory_order_relaxed)) {
      Signal(edge.target);
    }
  }

  void Release(const NodeItem& item, const Action& release) {
    const Slot& slot = iteration_.frame_plan.memory.slots[release.target];
    Tensor& tensor = slots_[release.target];
    if (!tensor.data() || !flags_[release.flag].live()) return;
    if (slot.storage == Slot::kArena) {
      constexpr int kPoison = 0xff;  // NaN as a float
      std::memset(tensor.mutable_data(), kPoison, tensor.bytes());
    } else {
      Empty(tensor);
    }
    if (observer()) observer()->OnRelease(EventAt(item), slot.output);
  }

  Observer::Event EventAt(const NodeItem& item) const {
    return executor_.EventAt(iteration_, item);
  }

  [[gnu::cold, gnu::noinline]] bool FailOnPredicate(const NodeItem& item) {
    const Tensor& test = slots_[item.operands()[0]];
    return Fail(item, Invalid("the predicate must be a bool scalar, but is ",
                              test.TypeString()));
  }

  // Names the user's node, its loop and its input types.
  [[gnu::cold, gnu::noinline]] bool Fail(const NodeItem& item,
                                         const absl::Status& status) {
    constexpr size_t kMostInputsShown = 6;
    const Observer::Event event = EventAt(item);
    std::string where = plan_.graph()[item.node].Describe();
    if (event.frame != kRootFrame) {
      const std::string& name = plan_.prepared.frames[event.frame].name;
      absl::StrAppend(&where, ", in loop '", name.substr(0, name.rfind('#')),
                      "' at iteration ", event.iteration);
    }
    std::string message = absl::StrCat(where, ": ", status.message());
    if (item.opcode != NodeItem::kBranch && item.num_operands > 0) {
      const auto type = [&](std::string* text, SlotId id) {
        *text += slots_[id].TypeString();
      };
      absl::StrAppend(
          &message, " (inputs: ",
          absl::StrJoin(item.operands().subspan(0, kMostInputsShown), ", ",
                        type),
          item.num_operands > kMostInputsShown ? ", ...)" : ")");
    }
    return executor_.Check({status.code(), message});
  }

  Executor& executor_;
  const Plan& plan_;
  Iteration& iteration_;
  ReadyStrands& ready_;
  Tensor* const slots_;
  Flag* const flags_;
};

Observer::Event Executor::EventAt(const Iteration& iteration,
                                  const NodeItem& item) const {
  const FramePlan& frame_plan = iteration.frame_plan;
  Observer::Event event{*plan_, item.node, frame_plan.schedule.frame,
                        iteration.number};
  if (item.node != kNoNode && plan_->prepared.IsInlined(item.node)) {
    event.frame = plan_->prepared.frames.frame_of[item.node];
    event.iteration = static_cast<int64_t>(
        iteration.trips[frame_plan.view.loops.at(event.frame)]);
  }
  return event;
}

void Executor::EmptyOutputs(Iteration& iteration, const NodeItem& item) const {
  const Node& node = plan_->graph()[item.node];
  // What an Exit reads is not released between the passes of an inlined loop.
  for (SlotId id = item.output; id < item.output + node.outputs.size(); ++id) {
    if (!iteration.frame_plan.memory.slots[id].prebound())
      Empty(iteration.slots[id]);
  }
}

bool Executor::RunStrand(ReadyStrand strand, ReadyStrands& ready) {
  Iteration& iteration = *strand.iteration;
  const NodeItem* first = iteration.frame_plan.view.FirstItem(strand.strand);
  if (in_gang() && member_.stop.item != nullptr) first = member_.stop.item;
  return control_.observer || in_gang()
             ? StrandRunner<true>(*this, iteration, ready).Run(first)
             : StrandRunner<false>(*this, iteration, ready).Run(first);
}

}  // namespace sluice
