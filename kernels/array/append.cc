#include <algorithm>

#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "kernels/growing.h"
#include "kernels/registry.h"

namespace sluice {
namespace {

absl::StatusOr<Kernel> PrepareAppend(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ConcatAttrs>();
  const Shape shape = p.output().shape();
  const int axis = ops::AxisFromFront(attrs.axis, p.output().rank());
  if (NumElements(ops::DimsBefore(shape, axis)) != 1 ||
      !IsPlain(p.output().dtype)) {
    return PrepareKernel(
        {ops::kConcat, p.operation().attrs, p.inputs(), {&p.output(), 1}});
  }
  const auto run = [shape, lasts = attrs.outlives_run](const KernelContext& c) {
    ASSIGN_OR_RETURN(char* rest, Extend(c, shape, lasts));
    std::copy_n(c.input(1).data<char>(), c.input(1).bytes(), rest);
    return absl::OkStatus();
  };
  return Kernel{.run = run,
                .cost_ns = 30 + static_cast<double>(p.input(1).size()) / 8,
                .allocates = true};
}

}  // namespace

void AddArrayAppendKernels(KernelRegistry& registry) {
  registry.Add(ops::kAppend, PrepareAppend);
}

}  // namespace sluice
