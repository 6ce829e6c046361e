#include "kernels/prepared_node.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "graph/base/fork.h"
#include "kernels/registry.h"

namespace sluice {
namespace {

// Gives a kernel the elements of the weights that it did not pack.
struct WithElements {
  absl::Status operator()(const KernelContext& context) const {
    absl::InlinedVector<Tensor, 8> inputs;
    absl::InlinedVector<uint32_t, 8> positions;
    for (int i = 0; i < context.num_inputs(); ++i) {
      inputs.push_back(context.input(i));
      positions.push_back(i);
    }
    for (const PackedInput& plain : unpacked) {
      inputs[plain.input] = context.form<TensorForm>(plain).tensor;
    }
    return kernel.run(
        {context.host(), inputs.data(), positions, &context.output()});
  }

  Kernel kernel;
  std::vector<PackedInput> unpacked;
};

void ReadUnpackedWeights(const PrepareContext& context,
                         const std::vector<Kernel::Packing>& packings,
                         Kernel& kernel) {
  std::vector<PackedInput> unpacked;
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (context.input(i).weight && context.output().size() != 0 &&
        std::ranges::count(packings, i, &Kernel::Packing::input) == 0) {
      unpacked.push_back(context.Pack(
          i, "plain", {},
          [](Weight& weight) -> absl::StatusOr<Weight::FormPtr> {
            ASSIGN_OR_RETURN(Tensor elements, weight.Read());
            return std::make_shared<TensorForm>(std::move(elements));
          }));
    }
  }
  if (unpacked.empty()) return;
  kernel.run = WithElements{kernel, std::move(unpacked)};
  kernel.run_together = nullptr;
}

}  // namespace

bool TakesAsWeight(const Op& op, int i, const TensorInfo& input) {
  return op.is(Op::kPacks) && (input.value || input.weight) &&
         IsPlain(input.dtype) && input.size() > 0 &&
         !InMask(op.shape_inputs, i) && (i == 1 || input.rank() >= 2);
}

Tensor HandleOf(const Weight& weight) {
  Tensor handle;
  TensorAccess::SetType(handle, weight.dtype(), weight.shape());
  TensorAccess::Bind(handle, &weight, nullptr);
  return handle;
}

absl::Status PreparedNode::Prepare(const Op& op, const Attrs& attrs,
                                   absl::Span<const TensorInfo* const> inputs,
                                   int num_outputs) {
  outputs.resize(num_outputs);
  const absl::Status status = [&] {
    RETURN_IF_ERROR(ApplyShapeRule(op, attrs, inputs, absl::MakeSpan(outputs)));
    std::vector<Kernel::Packing> packings;
    const PrepareContext context(op, attrs, inputs, outputs, &packings);
    ASSIGN_OR_RETURN(kernel, PrepareKernel(context));
    ReadUnpackedWeights(context, packings, kernel);
    kernel.packings = std::move(packings);
    return absl::OkStatus();
  }();
  if (!status.ok()) Fail(status);
  return status;
}

absl::Status PreparedNode::Pack(
    absl::Span<const std::shared_ptr<Weight>> weights) const {
  for (const auto& [input, packing] : kernel.packings) {
    if (weights[input]->Find(packing.id) != nullptr) continue;
    const ForkShield shield;
    RETURN_IF_ERROR(weights[input]->Pack(packing));
  }
  return absl::OkStatus();
}

void PreparedNode::Fail(const absl::Status& status) {
  std::ranges::fill(outputs, TensorInfo());
  kernel = {.run = [status](const KernelContext&) { return status; }};
}

}  // namespace sluice
