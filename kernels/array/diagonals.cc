// The kernels on the diagonals of matrices.

#include <algorithm>

#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "kernels/array/strided_copy.h"

namespace sluice {
namespace array {
namespace {

absl::StatusOr<Kernel> PrepareBand(const PrepareContext& p) {
  const TensorInfo& x = p.input(0);
  if (x.size() == 0) return EmptyKernel();
  return Kernel{.run = [mover = Mover(x.dtype), rows = x.dim(-2),
                        columns = x.dim(-1)](const KernelContext& c) {
    const int64_t low = std::clamp(IntAt(c.input(1), 0), -rows, columns);
    const int64_t high = std::clamp(IntAt(c.input(2), 0), -rows, columns);
    void* y = c.output().mutable_data();
    for (int64_t i = 0; i * columns < c.output().size(); ++i) {
      const int64_t row = i % rows;
      const int64_t begin = std::clamp<int64_t>(row + low, 0, columns);
      const int64_t end = std::clamp(row + high + 1, begin, columns);
      const int64_t at = i * columns;
      mover.Fill(nullptr, y, at, begin);
      mover.Copy(c.input(0).data(), at + begin, y, at + begin, end - begin);
      mover.Fill(nullptr, y, at + end, columns - end);
    }
    return absl::OkStatus();
  }};
}

// Copies diagonals between matrices and their packed form.
class DiagonalCopier {
 public:
  DiagonalCopier(const TensorInfo& matrix, const TensorInfo& packed,
                 ops::DiagonalRange range, const ops::DiagonalsAttrs& attrs)
      : dtype_(matrix.dtype),
        batch_(NumElements(ops::DimsBefore(matrix.shape(), matrix.rank() - 2))),
        rows_(matrix.dim(-2)),
        columns_(matrix.dim(-1)),
        longest_(packed.dim(-1)),
        range_(range),
        right_align_upper_(attrs.right_align_upper),
        right_align_lower_(attrs.right_align_lower) {}

  void Copy(const KernelContext& c, const Tensor& source, bool packs) const {
    if (source.size() == 0) return;
    for (int64_t d = range_.low; d <= range_.high; ++d) {
      const int64_t row = std::max<int64_t>(-d, 0);
      const int64_t column = std::max<int64_t>(d, 0);
      const int64_t length = std::min(rows_ - row, columns_ - column);
      if (length <= 0) continue;
      const bool right =
          (d >= 0 && right_align_upper_) || (d <= 0 && right_align_lower_);
      int64_t from = row * columns_ + column;
      int64_t to =
          (range_.high - d) * longest_ + (right ? longest_ - length : 0);
      StridedCopy::Axes axes = {
          {batch_, rows_ * columns_, range_.count() * longest_},
          {length, columns_ + 1, 1}};
      if (!packs) {
        for (StridedCopy::Axis& axis : axes) std::swap(axis.from, axis.to);
        std::swap(from, to);
      }
      StridedCopy(dtype_, axes, from, to)
          .Run(c, source.data(), c.output().mutable_data());
    }
  }

 private:
  DType dtype_;
  int64_t batch_;
  int64_t rows_;
  int64_t columns_;
  int64_t longest_;
  ops::DiagonalRange range_;
  bool right_align_upper_;
  bool right_align_lower_;
};

// Diagonals and FromDiagonals: both start from their padding, the last input.
absl::StatusOr<Kernel> PrepareRepack(const PrepareContext& p) {
  const bool packs = &p.op() == &ops::kDiagonals;
  ASSIGN_OR_RETURN(const auto range, ops::DiagonalRange::Of(*p.value(1)));
  const DiagonalCopier copier(packs ? p.input(0) : p.output(),
                              packs ? p.output() : p.input(0), range,
                              p.attrs<ops::DiagonalsAttrs>());
  return Kernel{.run = [=](const KernelContext& c) {
    Tensor& y = c.output();
    Mover(y.dtype()).Fill(c.input(c.num_inputs() - 1).data(), y.mutable_data(),
                          0, y.size());
    copier.Copy(c, c.input(0), packs);
    return absl::OkStatus();
  }};
}

absl::StatusOr<Kernel> PrepareSetDiagonals(const PrepareContext& p) {
  ASSIGN_OR_RETURN(const auto range, ops::DiagonalRange::Of(*p.value(2)));
  const DiagonalCopier copier(p.input(0), p.input(1), range,
                              p.attrs<ops::DiagonalsAttrs>());
  return Kernel{.run = [=](const KernelContext& c) {
    CopyUnlessInPlace(c);
    copier.Copy(c, c.input(1), /*packs=*/false);
    return absl::OkStatus();
  }};
}

}  // namespace
}  // namespace array

void AddArrayDiagonalsKernels(KernelRegistry& registry) {
  registry.Add(ops::kBand, array::PrepareBand);
  registry.Add(ops::kDiagonals, array::PrepareRepack);
  registry.Add(ops::kFromDiagonals, array::PrepareRepack);
  registry.Add(ops::kSetDiagonals, array::PrepareSetDiagonals);
}

}  // namespace sluice
