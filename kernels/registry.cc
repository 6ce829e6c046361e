#include "kernels/registry.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "kernels/widen_float16.h"

namespace sluice {

#define SLUICE_KERNELS(Name) void Add##Name##Kernels(KernelRegistry&);
#include "kernels/families.inc"
#undef SLUICE_KERNELS

namespace {

KernelFactory FindFactory(const Op& op) {
  static const auto* const kFactories = [] {
    auto* factories = new absl::flat_hash_map<const Op*, KernelFactory>;
    for (const auto& entry : BuiltInKernels().entries()) {
      factories->emplace(entry.op, entry.factory);
    }
    return factories;
  }();
  const auto found = kFactories->find(&op);
  return found == kFactories->end() ? nullptr : found->second;
}

// A call, and a pass over memory at about four elements a nanosecond.
double GuessCost(const PrepareContext& context) {
  int64_t elements = 0;
  for (int i = 0; i < context.num_outputs(); ++i) {
    elements += std::max<int64_t>(context.output(i).size(), 0);
  }
  for (int i = 0; i < context.num_inputs(); ++i) {
    // A constant is as likely to be a table of which little is read.
    if (!context.value(i) && !context.is_weight(i))
      elements += context.input(i).size();
  }
  return 5 + static_cast<double>(elements) / 8;
}

}  // namespace

const KernelRegistry& BuiltInKernels() {
  static const auto* const kRegistry = [] {
    auto* registry = new KernelRegistry;
#define SLUICE_KERNELS(Name) Add##Name##Kernels(*registry);
#include "kernels/families.inc"
#undef SLUICE_KERNELS
    return registry;
  }();
  return *kRegistry;
}

absl::StatusOr<Kernel> PrepareKernel(const PrepareContext& context) {
  const KernelFactory factory = FindFactory(context.op());
  if (!factory) return Unsupported(context.op().name, " has no kernel");
  ASSIGN_OR_RETURN(Kernel kernel, NeedsWidening(context)
                                      ? PrepareWidened(context)
                                      : factory(context));
  if (kernel.cost_ns == 0 && kernel.view_offsets.empty()) {
    kernel.cost_ns = GuessCost(context);
  }
  return kernel;
}

}  // namespace sluice
