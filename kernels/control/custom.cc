#include "graph/ops/control/custom.h"

#include <exception>
#include <vector>

#include "kernels/kernel.h"

namespace sluice {
namespace {

absl::StatusOr<std::vector<Tensor>> Call(const ops::CustomCall& call,
                                         absl::Span<const Tensor> inputs) {
  try {
    return call.op.run(inputs, call.attributes);
  } catch (const std::exception& error) {
    return absl::UnknownError(
        absl::StrCat("the custom op threw: ", error.what()));
  } catch (...) {
    return absl::UnknownError("the custom op threw an exception");
  }
}

absl::Status Run(const KernelContext& c, const ops::CustomCall& call,
                 const std::vector<DType>& dtypes) {
  std::vector<Tensor> inputs;
  for (int i = 0; i < c.num_inputs(); ++i) inputs.push_back(c.input(i));
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, Call(call, inputs));
  if (results.size() != dtypes.size()) {
    return Invalid("the custom op returned ", results.size(),
                   " tensors, but declares ", dtypes.size());
  }
  for (int i = 0; i < std::ssize(results); ++i) {
    const Tensor& result = results[i];
    if (result.dtype() != dtypes[i]) {
      return Invalid("the custom op returned ", result.TypeString(),
                     " for output ", i, ", which is ", NameOf(dtypes[i]));
    }
    if (result.size() < 0 || (result.size() > 0 && result.data() == nullptr)) {
      return Invalid("the custom op returned an invalid view for output ", i);
    }
    // A copy, since the application may keep and change what it returned.
    RETURN_IF_ERROR(c.AllocateOutput(i, result.dtype(), result.shape()));
    CopyElements(result.dtype(), result.data(), c.output(i).mutable_data(),
                 result.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareCustom(const PrepareContext& p) {
  std::vector<DType> dtypes;
  for (int i = 0; i < p.num_outputs(); ++i) dtypes.push_back(p.output(i).dtype);
  return Kernel{
      .run = [dtypes, call = p.attrs<ops::CustomAttrs>().call](
                 const KernelContext& c) { return Run(c, *call, dtypes); }};
}

}  // namespace

void AddControlCustomKernels(KernelRegistry& registry) {
  registry.Add(ops::kCustom, PrepareCustom);
}

}  // namespace sluice
