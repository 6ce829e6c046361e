#include "graph/ops/linalg/matmul.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/linalg/eigen_product.h"
#include "kernels/linalg/joined_rows.h"
#include "kernels/linalg/matrices.h"
#include "kernels/linalg/products.h"
#include "kernels/linalg/varying_operand.h"

namespace sluice {
namespace {

Matrices Operand(const PrepareContext& context, int input) {
  const auto& attrs = context.attrs<ops::MatMulAttrs>();
  Matrices matrices = Matrices::Of(
      context.input(input).shape(), input == 0 ? attrs.perm_a : attrs.perm_b,
      input == 0 ? Matrices::Vector::kRow : Matrices::Vector::kColumn);
  if (context.input(input).rank() >= 2 &&
      (input == 0 ? attrs.transpose_a : attrs.transpose_b)) {
    matrices.Transpose();
  }
  return matrices;
}

// One product, as in a dense layer.
struct SingleProduct {
  absl::Status operator()(const KernelContext& context) const {
    Tensor packed;
    Tensor dense;
    simd::GemmArgs args = {
        .a = context.input(a_input).data<float>(),
        .rows = simd::RowLayout::Matrix(a.columns, a.row_stride),
        .columns = columns,
        .c = context.output().mutable_data<float>(),
        .c_stride = columns,
        .epilogue = BindEpilogue(epilogue, context)};
    ASSIGN_OR_RETURN(args.packed_b, b.Get(context, packed));
    if (!a.has_dense_rows()) {
      ASSIGN_OR_RETURN(dense,
                       context.Temporary(DType::kFloat32, {a.rows, a.columns}));
      CopyToDenseRows(args.a, a, dense.mutable_data<float>());
      args.a = dense.data<float>();
      args.rows = simd::RowLayout::Matrix(a.columns, a.columns);
    }
    ParallelGemm(context, args, a.rows);
    return absl::OkStatus();
  }

  absl::Status Together(Runs runs) const {
    return MultiplyJoined(runs, a.columns, columns, epilogue,
                          [&](const KernelContext& joined, int64_t rows) {
                            return SingleProduct{
                                Matrices::Of({rows, a.columns}), 0, b, columns,
                                epilogue}(joined);
                          });
  }

  Matrices a;
  int a_input;
  PackedWeights b;
  int64_t columns;
  ops::PlacedEpilogue epilogue;
};

// A batch of products, each of which loads its own B just before it uses it.
struct BatchOfProducts {
  absl::Status operator()(const KernelContext& context) const {
    const int64_t count = a.count();
    const double cost_ns = ProductNs(a.rows, a.columns, b.columns);
    constexpr double kLongProductNs = 1e6;
    if (count < context.host().threads() || cost_ns > kLongProductNs) {
      return Multiply(context, 0, count, /*split=*/true);
    }
    return context.ParallelFor(count, cost_ns, [&](int64_t begin, int64_t end) {
      return Multiply(context, begin, end, false);
    });
  }

  absl::Status Multiply(const KernelContext& context, int64_t begin,
                        int64_t end, bool split) const {
    const VaryingOperand operand(b, a.rows);
    const int64_t packed_size = operand.scratch_size();
    const int64_t dense_size = a.has_dense_rows() ? 0 : a.rows * a.columns;
    ASSIGN_OR_RETURN(
        Tensor scratch,
        context.Temporary(DType::kFloat32, {packed_size + dense_size}));
    float* packed = scratch.mutable_data<float>();
    const simd::Epilogue whole = BindEpilogue(epilogue, context);
    const float* loaded = nullptr;
    for (int64_t i = begin; i < end; ++i) {
      if (i == begin || b.Offset(i) != b.Offset(i - 1)) {
        loaded =
            operand.Load(context.input(1).data<float>() + b.Offset(i), packed);
      }
      const int64_t at = i * a.rows * b.columns;
      simd::GemmArgs args = {
          .a = context.input(0).data<float>() + a.Offset(i),
          .rows = simd::RowLayout::Matrix(a.columns, a.row_stride),
          .packed_b = loaded,
          .columns = b.columns,
          .c = context.output().mutable_data<float>() + at,
          .c_stride = b.columns,
          .epilogue = whole.At(at, 0)};
      if (dense_size > 0) {
        CopyToDenseRows(args.a, a, packed + packed_size);
        args.a = packed + packed_size;
        args.rows = simd::RowLayout::Matrix(a.columns, a.columns);
      }
      if (split && operand.is_packed()) {
        RETURN_IF_ERROR(context.Poll());
        ParallelGemm(context, args, a.rows);
      } else {
        operand.Multiply(args, a.rows);
      }
    }
    return absl::OkStatus();
  }

  Matrices a;
  Matrices b;
  ops::PlacedEpilogue epilogue;
};

// Rows of C in any dtype but float32.
struct GenericProducts {
  absl::Status operator()(const KernelContext& context) const {
    Tensor& c = context.output();
    std::memset(c.mutable_data(), 0, c.bytes());
    const auto multiply = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t i = row / a.rows;
        add({.rows = 1,
             .depth = a.columns,
             .columns = b.columns,
             .a = {context.input(0).data(),
                   a.Offset(i) + row % a.rows * a.row_stride, 0,
                   a.column_stride},
             .b = {context.input(1).data(), b.Offset(i), b.row_stride,
                   b.column_stride},
             .c = c.mutable_data(),
             .c_offset = row * b.columns});
      }
    };
    context.ParallelFor(a.count() * a.rows, RowNs(), multiply);
    return absl::OkStatus();
  }

  double RowNs() const {
    return kAddProductNs * static_cast<double>(b.rows * b.columns);
  }

  Matrices a;
  Matrices b;
  AddProduct add;
};

absl::StatusOr<Kernel> PrepareMatMul(const PrepareContext& context) {
  const DType dtype = context.output().dtype;
  const AddProduct add = FindAddProduct(dtype);
  if (dtype != DType::kFloat32 && add == nullptr) {
    return context.UnsupportedDType(dtype);
  }
  if (context.output().size() == 0) return EmptyKernel();
  Matrices a = Operand(context, 0);
  Matrices b = Operand(context, 1);
  const bool single = b.count() == 1 && a.MergeBatchIntoRows();
  const Shape batch = CommonBatch(a.batch, b.batch);
  a.BroadcastTo(batch);
  b.BroadcastTo(batch);
  const auto epilogue = context.attrs<ops::MatMulAttrs>().placed_epilogue();
  Kernel kernel = {.cost_ns = static_cast<double>(a.count()) *
                              ProductNs(a.rows, a.columns, b.columns),
                   .splits = true,
                   .in_place = ResidualMask(epilogue)};
  if (add != nullptr) {
    const GenericProducts products = {a, b, add};
    kernel.cost_ns = products.RowNs() * static_cast<double>(a.count() * a.rows);
    kernel.run = products;
  } else if (single && (context.is_weight(0) || context.is_weight(1) ||
                        VaryingOperand(b, a.rows).is_packed())) {
    // Weights times a column would use one lane. Its transpose, a row times
    // weights, has the same elements.
    const bool swap = b.columns == 1 && context.is_weight(0) &&
                      !epilogue.scale && !epilogue.bias;
    if (swap) {
      std::swap(a, b);
      a.Transpose();
      b.Transpose();
    }
    PackedWeights weights(context, {b.AsWeights()}, swap ? 0 : 1);
    kernel.run = SingleProduct{a, swap ? 1 : 0, weights, b.columns, epilogue};
    if (!swap && context.is_weight(1) && !context.is_weight(0) &&
        a.has_dense_rows() && (a.rows == 1 || a.row_stride == a.columns)) {
      OfferToShare<SingleProduct>(kernel, a.rows, b.rows * b.columns);
    }
  } else {
    kernel.run = BatchOfProducts{a, b, epilogue};
  }
  return kernel;
}

}  // namespace

void AddLinalgMatMulKernels(KernelRegistry& registry) {
  registry.Add(ops::kMatMul, PrepareMatMul);
}

}  // namespace sluice
