// NonZero, Unique and SetDifference, whose sizes depend on the data.

#include <algorithm>
#include <cmath>
#include <compare>
#include <functional>
#include <numeric>
#include <string>

#include "graph/ops/array/array.h"
#include "graph/tensor/dtype_dispatch.h"
#include "kernels/array/elements.h"
#include "kernels/pacer.h"

namespace sluice {
namespace array {
namespace {

constexpr auto kOrderedTypes = kRealTypes + TypeList<bool, std::string>();

// Writes the positions of the elements that are not zero, and counts them. An
// element is kParts values of T. `found` has room for one more.
template <typename T, int kParts = 1>
int64_t FindNonZero(const Tensor& x, int64_t* found) {
  const T* values = x.data<T>();
  int64_t count = 0;
  for (int64_t i = 0, n = x.size(); i < n; ++i) {
    found[count] = i;
    count += values[i * kParts] != T() || values[(i + 1) * kParts - 1] != T();
  }
  return count;
}

absl::StatusOr<Kernel> PrepareNonZero(const PrepareContext& p) {
  const DType dtype = p.input(0).dtype;
  int64_t (*find)(const Tensor&, int64_t*) = nullptr;
  Dispatch(kOrderedTypes, dtype, [&]<typename T>() { find = FindNonZero<T>; });
  if (dtype == DType::kComplex64) find = FindNonZero<float, 2>;
  if (dtype == DType::kComplex128) find = FindNonZero<double, 2>;
  if (!find) return p.UnsupportedDType(dtype);
  return Kernel{.run = [find](const KernelContext& c) {
    const Tensor& x = c.input(0);
    ASSIGN_OR_RETURN(Tensor scratch,
                     c.Temporary(DType::kInt64, {x.size() + 1}));
    int64_t* found = scratch.mutable_data<int64_t>();
    const int64_t count = find(x, found);
    RETURN_IF_ERROR(c.AllocateOutput(0, DType::kInt64, {count, x.rank()}));
    int64_t* y = c.output().mutable_data<int64_t>();
    Pacer pacer(c);
    for (int64_t i = 0; i < count && x.rank() > 0; ++i, y += x.rank()) {
      pacer.Spend(10);
      y[0] = found[i];
      for (int axis = x.rank() - 1; axis > 0; --axis) {
        y[axis] = y[0] % x.dim(axis);
        y[0] /= x.dim(axis);
      }
    }
    return absl::OkStatus();
  }};
}

// Compares slice i of `a` with slice j of `b`. NaN sorts last, and slices that
// differ only in holding it are unordered.
using Compare = std::partial_ordering (*)(const AroundAxis&, const void* a,
                                          int64_t i, const void* b, int64_t j);

template <typename T>
std::partial_ordering CompareSlices(const AroundAxis& around, const void* a,
                                    int64_t i, const void* b, int64_t j) {
  auto result = std::partial_ordering::equivalent;
  for (int64_t row = 0; row < around.outer; ++row) {
    const T* x =
        static_cast<const T*>(a) + (row * around.length + i) * around.inner;
    const T* y =
        static_cast<const T*>(b) + (row * around.length + j) * around.inner;
    for (int64_t k = 0; k < around.inner; ++k) {
      std::partial_ordering order = x[k] <=> y[k];
      if constexpr (std::is_floating_point_v<T>) {
        if (order == std::partial_ordering::unordered) {
          result = order;
          order = std::isnan(x[k]) <=> std::isnan(y[k]);
        }
      }
      if (order != 0) return order;
    }
  }
  return result;
}

absl::StatusOr<Compare> FindCompare(const PrepareContext& p) {
  Compare compare = nullptr;
  Dispatch(kOrderedTypes, p.input(0).dtype,
           [&]<typename T>() { compare = CompareSlices<T>; });
  if (!compare) return p.UnsupportedDType(p.input(0).dtype);
  return compare;
}

// A rough time to compare or copy a slice.
int64_t SliceNs(const AroundAxis& around) {
  return 10 + around.outer * around.inner;
}

// Fills `order` with the positions of the slices, sorted and then by position.
void SortSlices(Compare compare, const AroundAxis& around, const void* x,
                int64_t* order, Pacer& pacer) {
  std::iota(order, order + around.length, 0);
  std::sort(order, order + around.length, [&](int64_t i, int64_t j) {
    pacer.Spend(SliceNs(around));
    const std::partial_ordering result = compare(around, x, i, x, j);
    return result < 0 || (!(result > 0) && i < j);
  });
}

struct UniqueFinder {
  absl::Status operator()(const KernelContext& c) const {
    const Tensor& x = c.input(0);
    const int64_t n = around.length;
    ASSIGN_OR_RETURN(Tensor scratch, c.Temporary(DType::kInt64, {3, n}));
    int64_t* order = scratch.mutable_data<int64_t>();
    int64_t* first = order + n;  // for each slice, the first that equals it
    int64_t* tally = first + n;
    Pacer pacer(c);
    SortSlices(compare, around, x.data(), order, pacer);
    std::fill_n(tally, n, 0);
    int64_t count = 0;
    for (int64_t k = 0; k < n; ++k) {
      pacer.Spend(SliceNs(around));
      const int64_t i = order[k];
      if (k == 0 ||
          compare(around, x.data(), order[count - 1], x.data(), i) != 0) {
        order[count++] = i;
      }
      ++tally[first[i] = order[count - 1]];
    }
    if (!sorted) std::sort(order, order + count, pacer.Paced(std::less(), 4));

    Shape dims = shape;
    dims[axis] = count;
    RETURN_IF_ERROR(c.AllocateOutput(0, x.dtype(), dims));
    RETURN_IF_ERROR(c.AllocateOutput(2, c.output(1).dtype(), {count}));
    RETURN_IF_ERROR(c.AllocateOutput(3, c.output(1).dtype(), {count}));
    const Mover mover(x.dtype());
    for (int64_t k = 0; k < count; ++k) {
      pacer.Spend(SliceNs(around));
      const int64_t i = order[k];
      for (int64_t row = 0; row < around.outer; ++row) {
        mover.Copy(x.data(), (row * n + i) * around.inner,
                   c.output(0).mutable_data(), (row * count + k) * around.inner,
                   around.inner);
      }
      SetIndex(c.output(2), k, std::exchange(tally[i], k));
      SetIndex(c.output(3), k, i);
    }
    // By now the tallies have given way to positions in the result.
    for (int64_t i = 0; i < n; ++i) {
      pacer.Spend(10);
      SetIndex(c.output(1), i, tally[first[i]]);
    }
    return absl::OkStatus();
  }

  Compare compare;
  Shape shape;
  int axis;
  AroundAxis around;
  bool sorted;
};

absl::StatusOr<Kernel> PrepareUnique(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::UniqueAttrs>();
  ASSIGN_OR_RETURN(const Compare compare, FindCompare(p));
  const TensorInfo& x = p.input(0);
  const Shape shape = attrs.axis ? x.shape() : Shape{x.size()};
  const int axis = ops::AxisFromFront(attrs.axis.value_or(0), x.rank());
  AroundAxis around(shape, axis);
  if (x.size() == 0) around.outer = 0;
  return Kernel{.run = UniqueFinder{compare, shape, axis, around, attrs.sorted},
                .cost_ns = 20 + 30 * static_cast<double>(x.size())};
}

absl::StatusOr<Kernel> PrepareSetDifference(const PrepareContext& p) {
  ASSIGN_OR_RETURN(const Compare compare, FindCompare(p));
  return Kernel{.run = [compare, index_dtype = p.output(1).dtype](
                           const KernelContext& c) {
    const Tensor& x = c.input(0);
    const Tensor& unwanted = c.input(1);
    const AroundAxis around(unwanted.shape(), 0);
    ASSIGN_OR_RETURN(Tensor scratch,
                     c.Temporary(DType::kInt64, {unwanted.size() + x.size()}));
    int64_t* order = scratch.mutable_data<int64_t>();
    int64_t* kept = order + unwanted.size();
    Pacer pacer(c);
    SortSlices(compare, around, unwanted.data(), order, pacer);
    int64_t count = 0;
    for (int64_t i = 0; i < x.size(); ++i) {
      const auto against = [&](int64_t j) {
        pacer.Spend(SliceNs(around));
        return compare(around, unwanted.data(), j, x.data(), i);
      };
      const int64_t* at = std::partition_point(
          order, kept, [&](int64_t j) { return against(j) < 0; });
      if (at == kept || against(*at) != 0) kept[count++] = i;
    }
    RETURN_IF_ERROR(c.AllocateOutput(0, x.dtype(), {count}));
    RETURN_IF_ERROR(c.AllocateOutput(1, index_dtype, {count}));
    const Mover mover(x.dtype());
    for (int64_t k = 0; k < count; ++k) {
      pacer.Spend(10);
      mover.Copy(x.data(), kept[k], c.output(0).mutable_data(), k, 1);
      SetIndex(c.output(1), k, kept[k]);
    }
    return absl::OkStatus();
  }};
}

}  // namespace
}  // namespace array

void AddArraySearchKernels(KernelRegistry& registry) {
  registry.Add(ops::kNonZero, array::PrepareNonZero);
  registry.Add(ops::kUnique, array::PrepareUnique);
  registry.Add(ops::kSetDifference, array::PrepareSetDifference);
}

}  // namespace sluice
