#include <algorithm>

#include "graph/ops/linalg/attention.h"
#include "graph/tensor/dtype_dispatch.h"
#include "kernels/kernel.h"

namespace sluice {
namespace {

template <typename T, bool kInterleaved>
void RotateRow(const T* __restrict x, const T* __restrict cosines,
               const T* __restrict sines, int64_t pairs, T* __restrict y) {
  for (int64_t i = 0; i < pairs; ++i) {
    const int64_t first = kInterleaved ? 2 * i : i;
    const int64_t second = first + (kInterleaved ? 1 : pairs);
    y[first] = x[first] * cosines[i] - x[second] * sines[i];
    y[second] = x[first] * sines[i] + x[second] * cosines[i];
  }
}

template <typename T>
struct Rotation {
  absl::Status operator()(const KernelContext& c) const {
    const Tensor& x = c.input(0);
    const Tensor& table = c.input(1);
    const int64_t depth = x.dim(3);
    const int64_t pairs = table.dim(2);
    const auto rotate = interleaved ? RotateRow<T, true> : RotateRow<T, false>;
    const auto rows = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t entry = table.dim(0) == 1 ? 0 : row / x.dim(2) / x.dim(1);
        const int64_t step = table.dim(1) == 1 ? 0 : row % x.dim(2);
        const int64_t angles = (entry * table.dim(1) + step) * pairs;
        const T* from = x.data<T>() + row * depth;
        T* to = c.output().mutable_data<T>() + row * depth;
        rotate(from, table.data<T>() + angles, c.input(2).data<T>() + angles,
               pairs, to);
        std::copy(from + 2 * pairs, from + depth, to + 2 * pairs);
      }
    };
    c.ParallelFor(x.size() / depth, 5 + static_cast<double>(depth) / 4, rows);
    return absl::OkStatus();
  }

  bool interleaved;
};

absl::StatusOr<Kernel> PrepareRotate(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  Kernel kernel = {.splits = true};
  Dispatch(kFloatTypes, p.output().dtype, [&]<typename T>() {
    kernel.run = Rotation<T>{p.attrs<ops::RotateAttrs>().interleaved};
  });
  if (!kernel.run) return p.UnsupportedDType(p.output().dtype);
  return kernel;
}

}  // namespace

void AddLinalgRotateKernels(KernelRegistry& registry) {
  registry.Add(ops::kRotate, PrepareRotate);
}

}  // namespace sluice
