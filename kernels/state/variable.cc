#include "graph/ops/state/variable.h"

#include <memory>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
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
  const absl::Span<const int64_t> dims = p.attrs().Ints("shape");
  TensorInfo type =
      TensorInfo::Of(p.attrs().Type("dtype"), Shape(dims.begin(), dims.end()));
  type.ranked = p.attrs().Has("shape");
  return Kernel{
      .run = [type, name = p.attrs().String("name")](const KernelContext& c) {
        const ObjectPtr variable = std::make_shared<Variable>(name, type);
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
    return variable.Assign(c.input(1).Clone());
  });
}

const Op& OpOf(ops::VariableUpdate update) {
  switch (update) {
    case ops::VariableUpdate::kAdd:
      return ops::kAdd;
    case ops::VariableUpdate::kSub:
      return ops::kSub;
    case ops::VariableUpdate::kScatterNd:
      return ops::kScatterNd;
    default:
      return ops::kStridedUpdate;
  }
}

absl::StatusOr<Kernel> PrepareUpdate(const PrepareContext& p) {
  const Op* op = &OpOf(p.attrs().Enum<ops::VariableUpdate>("update"));
  return OnVariable([op, attrs = p.attrs()](const KernelContext& c,
                                            Variable& variable) {
    // Evaluate stays on this thread, as work under a lock must.
    return variable.Update([&](const Tensor& value) -> absl::StatusOr<Tensor> {
      std::vector<Tensor> operands = {value};
      for (int i = 1; i < c.num_inputs(); ++i) operands.push_back(c.input(i));
      ASSIGN_OR_RETURN(auto results, Evaluate(*op, attrs, operands));
      return std::move(results.front());
    });
  });
}

}  // namespace

void AddVariableKernels(KernelRegistry& registry) {
  registry.Add(ops::kNewVariable, PrepareNew);
  registry.Add(ops::kReadVariable, PrepareRead);
  registry.Add(ops::kVariableIsAssigned, PrepareIsAssigned);
  registry.Add(ops::kAssignVariable, PrepareAssign);
  registry.Add(ops::kUpdateVariable, PrepareUpdate);
}

}  // namespace sluice
