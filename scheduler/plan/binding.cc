#include "scheduler/plan/binding.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "kernels/run_kernel.h"
#include "scheduler/size_class.h"

namespace sluice {
namespace {

// For a kernel that cannot overwrite an input at these sizes, though it could
// at the nominal ones, and so was planned to.
struct ApartFromInputs {
  absl::Status operator()(const KernelContext& context) const {
    Tensor& output = context.output();
    if (output.data() == nullptr)
      return RunKernel(node.kernel, node.outputs, context);
    ASSIGN_OR_RETURN(Tensor result,
                     context.Temporary(output.dtype(), output.shape()));
    std::swap(output, result);
    const absl::Cleanup restore = [&] {
      std::swap(output, result);
      CopyElements(output.dtype(), result.data(), output.mutable_data(),
                   output.size());
    };
    return RunKernel(node.kernel, node.outputs, context);
  }

  PreparedNode node;
};

bool SamePackings(const Kernel& a, const Kernel& b) {
  const auto id = [](const Kernel::Packing& one) { return one.packing.id; };
  return std::ranges::equal(a.packings, b.packings, {}, id, id);
}

}  // namespace

Binding::Binding(const Plan& plan)
    : plan_(plan),
      types_(plan.prepared.table.types().size()),
      kernels_(plan.sized_kinds.empty() ? 0 : plan.sized_kinds.back() + 1),
      blocks_(plan.frame_plans.size()) {
  for (TypeId id = 0; id < types_.size(); ++id) {
    const PlannedType& type = plan.prepared.table.types()[id];
    if (!type.varies()) SetType(id, type.info.At(sizes_));
  }
  if (plan.varying_types.empty()) Update();
}

bool Binding::Bind(absl::Span<const Tensor> feeds) {
  if (!plan_.Accepts(feeds, next_sizes_)) return false;
  Update();
  return true;
}

void Binding::BindNominal() {
  next_sizes_ = plan_.graph().symbols->NominalSizes();
  Update();
}

void Binding::Update() {
  const KernelTable& table = plan_.prepared.table;
  const bool first = version_++ == 0;
  for (const TypeId id : plan_.varying_types) {
    const PlannedType& type = table.types()[id];
    const auto moved = [&](const Dim& dim) {
      return sizes_[dim] != next_sizes_[dim];
    };
    if (first || std::ranges::any_of(type.formulas, moved)) {
      SetType(id, type.info.At(next_sizes_));
    }
  }
  std::swap(sizes_, next_sizes_);

  double cost_ns = plan_.fixed_cost_ns;
  can_use_threads_ = plan_.always_uses_threads;
  for (const KindId id : plan_.sized_kinds) {
    const KernelKind& kind = table.kinds()[id];
    const auto changed = [&](TypeId type) {
      return types_[type].version == version_;
    };
    if (std::ranges::any_of(kind.inputs, changed) ||
        std::ranges::any_of(kind.outputs, changed)) {
      Prepare(id);
    }
    const Kernel& kernel = kernels_[id].kernel;
    cost_ns += kernel.cost_ns * kind.num_nodes;
    can_use_threads_ |= kernel.splits && kernel.cost_ns >= kSplitWorkNs;
  }
  can_use_threads_ |=
      plan_.forks && cost_ns >= 2 * plan_.prepared.options.grain_ns;

  for (size_t frame = 0; frame < blocks_.size(); ++frame) {
    if (const auto& frame_plan = plan_.frame_plans[frame]) {
      LayOut(frame_plan->memory, blocks_[frame]);
    }
  }
}

void Binding::SetType(TypeId id, TensorInfo info) {
  BoundType& type = types_[id];
  type.info = std::move(info);
  type.version = version_;
  if (!type.info.has_shape()) return;
  const Shape shape = type.info.shape();
  const absl::StatusOr<size_t> bytes = CheckedBytes(type.info.dtype, shape);
  type.possible = bytes.ok();
  type.bytes = bytes.value_or(0);
  TensorAccess::SetType(type.blank, type.info.dtype,
                        bytes.ok() ? shape : Shape{0});
}

void Binding::Prepare(KindId id) {
  const KernelKind& kind = plan_.prepared.table.kinds()[id];
  PreparedNode& node = kernels_[id];
  absl::InlinedVector<const TensorInfo*, 8> inputs;
  for (const TypeId input : kind.inputs) {
    if (!types_[input].possible)
      return node.Fail(Invalid("an input has no possible shape"));
    inputs.push_back(&type(input));
  }
  const Kernel before = std::exchange(node.kernel, {});
  if (!node.Prepare(*kind.operation.op, kind.operation.attrs, inputs,
                    std::ssize(kind.outputs))
           .ok()) {
    return;
  }
  absl::Status status = Check(kind, node);
  if (!SamePackings(node.kernel, before) &&
      !SamePackings(node.kernel, kind.nominal.kernel)) {
    for (const NodeWeights& weights : kind.weights)
      status.Update(node.Pack(weights));
  }
  if (!status.ok()) return node.Fail(status);
  if ((kind.overwritten & ~node.kernel.in_place) != 0 && node.kernel.run &&
      node.outputs[0].size() > 0) {
    node.kernel.run = ApartFromInputs{node};
    node.kernel.run_together = nullptr;
  }
}

// The rule has now spoken on numbers, which makes a slip in a formula an error
// rather than a wrong result.
absl::Status Binding::Check(const KernelKind& kind,
                            const PreparedNode& node) const {
  for (size_t port = 0; port < kind.outputs.size(); ++port) {
    const TensorInfo& planned = type(kind.outputs[port]);
    const TensorInfo& found = node.outputs[port];
    const auto agree = [](const Dim& a, const Dim& b) { return !Differ(a, b); };
    if (!types_[kind.outputs[port]].possible ||
        (found.ranked &&
         !std::ranges::equal(planned.dims, found.dims, agree))) {
      return absl::InternalError(
          absl::StrCat("output ", port, " is ", found.ToString(),
                       ", but was planned as ", planned.ToString()));
    }
  }
  return absl::OkStatus();
}

void Binding::LayOut(const MemoryPlan& memory,
                     std::vector<size_t>& blocks) const {
  blocks.assign(1, memory.fixed_bytes);
  for (const Block& block : memory.blocks) {
    size_t bytes = 0;
    for (const TypeId id : block) bytes = std::max(bytes, types_[id].bytes);
    blocks.push_back(blocks.back() + AlignedSize(bytes));
  }
}

}  // namespace sluice
