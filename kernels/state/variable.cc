#include "graph/ops/state/variable.h"

#include <memory>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "kernels/growing.h"
#include "kernels/kernel.h"
#include "kernels/run_kernel.h"

namespace sluice {
namespace {

// A kernel that calls body(context, the variable in input 0).
template <typename Body>
Kernel OnVariable(Body body) {
  return Kernel{.run = [body](const KernelContext& c) -> absl::Status {
    Variable* variable = ObjectIn<Variable>(c.input(0));
    if (variable == nullptr) return Invalid("input 0 is not a variable");
    return body(c, *variable);
  }};
}

absl::StatusOr<Kernel> PrepareNew(const PrepareContext& p) {
  return Kernel{.run = [attrs = p.attrs<ops::NewVariableAttrs>()](
                           const KernelContext& c) {
    const ObjectPtr variable =
        std::make_shared<Variable>(attrs.name, attrs.type);
    return c.SetOutput(0, Tensor::Scalar(variable));
  }};
}

absl::StatusOr<Kernel> PrepareRead(const PrepareContext&) {
  return OnVariable(
      [](const KernelContext& c, Variable& variable) -> absl::Status {
        ASSIGN_OR_RETURN(const Tensor value, variable.Read());
        return c.SetOutput(0, value);
      });
}

absl::StatusOr<Kernel> PrepareIsAssigned(const PrepareContext&) {
  return OnVariable([](const KernelContext& c, Variable& variable) {
    *c.output().mutable_data<bool>() = variable.Read().ok();
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> PrepareAssign(const PrepareContext&) {
  // A copy, since the value outlives the run and its memory.
  return OnVariable([](const KernelContext& c, Variable& variable) {
    const Tensor& value = c.input(1);
    return variable.Assign(OutlivesRun(value) ? value : value.Clone());
  });
}

Operation OperationOf(const ops::UpdateVariableAttrs& attrs) {
  switch (attrs.update) {
    case ops::VariableUpdate::kAdd:
      return ops::kAdd;
    case ops::VariableUpdate::kSub:
      return ops::kSub;
    case ops::VariableUpdate::kScatterNd:
      return ops::kScatterNd(attrs.scatter);
    default:
      return ops::kStridedUpdate(attrs.slice);
  }
}

absl::StatusOr<Kernel> PrepareUpdate(const PrepareContext& p) {
  return OnVariable([update = OperationOf(p.attrs<ops::UpdateVariableAttrs>())](
                        const KernelContext& c, Variable& variable) {
    // Evaluate stays on this thread, as work under a lock must.
    return variable.Update([&](const Tensor& value) -> absl::StatusOr<Tensor> {
      // As in TensorFlow, a term does not broadcast.
      if ((update.op == &ops::kAdd || update.op == &ops::kSub) &&
          c.input(1).shape() != value.shape()) {
        return Invalid("cannot update a variable of ", value.TypeString(),
                       " by ", c.input(1).TypeString());
      }
      std::vector<Tensor> operands = {value};
      for (int i = 1; i < c.num_inputs(); ++i) operands.push_back(c.input(i));
      ASSIGN_OR_RETURN(auto results,
                       Evaluate(*update.op, update.attrs, operands));
      return std::move(results.front());
    });
  });
}

}  // namespace

void AddStateVariableKernels(KernelRegistry& registry) {
  registry.Add(ops::kNewVariable, PrepareNew);
  registry.Add(ops::kReadVariable, PrepareRead);
  registry.Add(ops::kVariableIsAssigned, PrepareIsAssigned);
  registry.Add(ops::kAssignVariable, PrepareAssign);
  registry.Add(ops::kUpdateVariable, PrepareUpdate);
}

}  // namespace sluice
