#include "kernels/math/split.h"

namespace sluice {

Kernel UnaryKernel(const PrepareContext& p, Row row, double element_ns,
                   std::optional<Parameters> parameters) {
  if (!parameters && p.output().size() * element_ns < kLeastSplitNs) {
    return DirectKernel(p, row, element_ns);
  }
  return ElementwiseKernel(
      p, element_ns,
      [row, parameters = parameters.value_or(Parameters()),
       in_size = DTypeSize(p.input(0).dtype),
       out_size = DTypeSize(p.output().dtype)](const KernelContext& c,
                                               int64_t begin, int64_t end) {
        row(At(c.input(0).data(), begin, in_size), &parameters,
            At(c.output().mutable_data(), begin, out_size), end - begin);
      });
}

Kernel DirectKernel(const PrepareContext& p, Row row, double element_ns) {
  const int64_t size = p.output().size();
  return {.direct = row,
          .direct_n = static_cast<size_t>(size),
          .cost_ns = 2 + size * element_ns,
          .in_place = InputMask(0, 1)};
}

AxisSplit::AxisSplit(const Shape& dims, int64_t axis, bool to_end) {
  const int rank = static_cast<int>(dims.size());
  if (axis < 0) axis += rank;
  for (int i = 0; i < rank; ++i) {
    (i < axis ? outer : i == axis || to_end ? length : inner) *= dims[i];
  }
}

}  // namespace sluice
