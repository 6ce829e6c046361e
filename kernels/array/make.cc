// The kernels that describe tensors or make them from a few values.

#include <type_traits>

#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "graph/tensor/dtype_dispatch.h"
#include "kernels/array/elements.h"

namespace sluice {
namespace array {
namespace {

// For ops whose rule has found the very value.
absl::StatusOr<Kernel> PrepareDescribe(const PrepareContext& p) {
  return Kernel{.run =
                    [value = *p.output().value,
                     mover = Mover(p.output().dtype)](const KernelContext& c) {
                      mover.Copy(value.data(), 0, c.output().mutable_data(), 0,
                                 value.size());
                      return absl::OkStatus();
                    },
                .cost_ns = 3};
}

absl::StatusOr<Kernel> PrepareFill(const PrepareContext& p) {
  return Kernel{
      .run = [mover = Mover(p.output().dtype)](const KernelContext& c) {
        mover.Fill(c.input(1).data(), c.output().mutable_data(), 0,
                   c.output().size());
        return absl::OkStatus();
      }};
}

template <typename T>
void CountUp(const KernelContext& c) {
  // Integers count modulo 2^64, since i * delta alone may overflow.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto start = static_cast<Wide>(*c.input(0).data<T>());
  const auto delta = static_cast<Wide>(*c.input(2).data<T>());
  T* y = c.output().mutable_data<T>();
  for (int64_t i = 0, n = c.output().size(); i < n; ++i) {
    y[i] = static_cast<T>(start + static_cast<Wide>(i) * delta);
  }
}

absl::StatusOr<Kernel> PrepareRange(const PrepareContext& p) {
  void (*count_up)(const KernelContext&) = nullptr;
  Dispatch(kRealTypes, p.output().dtype,
           [&]<typename T>() { count_up = CountUp<T>; });
  if (!count_up) return p.UnsupportedDType(p.output().dtype);
  return Kernel{.run = [count_up, strict = p.attrs<ops::RangeAttrs>().strict](
                           const KernelContext& c) {
    ASSIGN_OR_RETURN(
        const int64_t length,
        ops::RangeLength(c.input(0), c.input(1), c.input(2), strict));
    RETURN_IF_ERROR(c.AllocateOutput(0, c.input(0).dtype(), {length}));
    count_up(c);
    return absl::OkStatus();
  }};
}

absl::StatusOr<Kernel> PrepareOneHot(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::OneHotAttrs>();
  const TensorInfo& y = p.output();
  if (y.size() == 0) return EmptyKernel();
  const AroundAxis around(y.shape(), ops::AxisFromFront(attrs.axis, y.rank()));
  const IndexRange range{around.length, attrs.negative};
  return Kernel{.run = [=, mover = Mover(y.dtype)](const KernelContext& c) {
    const Indices indices(c.input(0));
    void* out = c.output().mutable_data();
    mover.Fill(c.input(3).data(), out, 0, c.output().size());
    for (int64_t i = 0; i < around.outer; ++i) {
      for (int64_t j = 0; j < around.inner; ++j) {
        const int64_t index = indices[i * around.inner + j];
        if (!range.Holds(index)) continue;
        const int64_t row = i * around.length + range.Wrap(index);
        mover.Copy(c.input(2).data(), 0, out, row * around.inner + j, 1);
      }
    }
    return absl::OkStatus();
  }};
}

}  // namespace
}  // namespace array

void AddArrayMakeKernels(KernelRegistry& registry) {
  registry.Add(ops::kShape, array::PrepareDescribe);
  registry.Add(ops::kSize, array::PrepareDescribe);
  registry.Add(ops::kRank, array::PrepareDescribe);
  registry.Add(ops::kBroadcastShapes, array::PrepareDescribe);
  registry.Add(ops::kFill, array::PrepareFill);
  registry.Add(ops::kRange, array::PrepareRange);
  registry.Add(ops::kOneHot, array::PrepareOneHot);
}

}  // namespace sluice
