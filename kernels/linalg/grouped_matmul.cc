#include "graph/ops/linalg/grouped_matmul.h"

#include <algorithm>
#include <numeric>

#include "kernels/linalg/eigen_product.h"
#include "kernels/linalg/matrices.h"
#include "kernels/linalg/products.h"
#include "kernels/pacer.h"

namespace sluice {
namespace {

absl::Status CheckChoices(const Tensor& choices, int64_t groups) {
  for (int64_t i = 0; i < choices.size(); ++i) {
    const int64_t group = IntAt(choices, i);
    if (group < 0 || group >= groups) {
      return Invalid("index ", group, " is out of range for ", groups,
                     " groups");
    }
  }
  return absl::OkStatus();
}

// Collects the rows of each group, so that its weights are read once.
struct ProductsByGroup {
  absl::Status operator()(const KernelContext& c) const {
    const Tensor& choices = c.input(2);
    RETURN_IF_ERROR(CheckChoices(choices, b.count()));
    ASSIGN_OR_RETURN(Tensor order,
                     c.Temporary(DType::kInt64, {choices.size()}));
    int64_t* next = order.mutable_data<int64_t>();
    int64_t* const end = next + order.size();
    const auto group_of = [&](int64_t i) { return IntAt(choices, i); };
    std::iota(next, end, 0);
    Pacer pacer(c);
    std::ranges::sort(next, end, pacer.Paced(std::less(), 10), group_of);

    Tensor scratch;
    ASSIGN_OR_RETURN(const float* packed, weights.Get(c, scratch));
    while (next != end) {
      const int64_t group = group_of(*next);
      int64_t* const stop =
          std::ranges::upper_bound(next, end, group, {}, group_of);
      RETURN_IF_ERROR(c.Poll());
      RETURN_IF_ERROR(Multiply(c, absl::MakeConstSpan(next, stop),
                               packed + group * weights.size()));
      next = stop;
    }
    return absl::OkStatus();
  }

  // Computes those rows of the result, seen as a matrix.
  absl::Status Multiply(const KernelContext& c, absl::Span<const int64_t> rows,
                        const float* packed) const {
    const int64_t count = std::ssize(rows);
    const int64_t picks = c.input(2).dim(1);
    ASSIGN_OR_RETURN(Tensor x, c.Temporary(DType::kFloat32, {count, b.rows}));
    ASSIGN_OR_RETURN(Tensor y,
                     c.Temporary(DType::kFloat32, {count, b.columns}));
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(c.input(0).data<float>() + rows[i] / picks * b.rows, b.rows,
                  x.mutable_data<float>() + i * b.rows);
    }
    ParallelGemm(c,
                 {.a = x.data<float>(),
                  .rows = simd::RowLayout::Matrix(b.rows, b.rows),
                  .packed_b = packed,
                  .columns = b.columns,
                  .c = y.mutable_data<float>(),
                  .c_stride = b.columns},
                 count);
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(y.data<float>() + i * b.columns, b.columns,
                  c.output().mutable_data<float>() + rows[i] * b.columns);
    }
    return absl::OkStatus();
  }

  Matrices b;
  PackedWeights weights;
};

// For float64, which has no packed form.
struct ProductsByRow {
  absl::Status operator()(const KernelContext& c) const {
    const Tensor& choices = c.input(2);
    RETURN_IF_ERROR(CheckChoices(choices, b.count()));
    Tensor& y = c.output();
    std::fill_n(y.mutable_data<char>(), y.bytes(), 0);
    const auto multiply = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        add({.rows = 1,
             .depth = b.rows,
             .columns = b.columns,
             .a = {c.input(0).data(), i / choices.dim(1) * b.rows},
             .b = {c.input(1).data(), b.Offset(IntAt(choices, i)), b.row_stride,
                   b.column_stride},
             .c = y.mutable_data(),
             .c_offset = i * b.columns});
      }
    };
    c.ParallelFor(choices.size(),
                  kAddProductNs * static_cast<double>(b.rows * b.columns),
                  multiply);
    return absl::OkStatus();
  }

  Matrices b;
  AddProduct add;
};

absl::StatusOr<Kernel> PrepareGroupedMatMul(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  Matrices b = Matrices::Of(p.input(1).shape());
  if (p.attrs<ops::GroupedMatMulAttrs>().transpose_weights) b.Transpose();
  Kernel kernel = {.cost_ns = ProductNs(p.input(2).size(), b.rows, b.columns),
                   .splits = true};
  if (p.output().dtype == DType::kFloat32) {
    const WeightSet set = {b.AsWeights(), b.count(), b.rows * b.columns};
    kernel.run = ProductsByGroup{b, PackedWeights(p, set)};
  } else {
    kernel.run = ProductsByRow{b, FindAddProduct(p.output().dtype)};
  }
  return kernel;
}

}  // namespace

void AddLinalgGroupedMatMulKernels(KernelRegistry& registry) {
  registry.Add(ops::kGroupedMatMul, PrepareGroupedMatMul);
}

}  // namespace sluice
