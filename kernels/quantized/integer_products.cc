// IntegerMatMul and IntegerConv. Both copy their left operand into the rows
// that kernels/simd/integer_gemm.h asks for.

#include "graph/ops/quantized/integer_products.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/conv/patches.h"
#include "kernels/huge_pages.h"
#include "kernels/linalg/matrices.h"
#include "kernels/simd/integer_gemm.h"

namespace sluice {
namespace {

// Bytes multiply 1.5 to 4 times as fast as floats, depending on the processor.
double IntegerProductNs(int64_t rows, const simd::WeightLayout& b) {
  return ProductNs(rows, b.taps * b.depth, b.columns) / 2;
}

// What to XOR into the bytes of `dtype` to make them `wanted`.
uint8_t Flip(DType dtype, DType wanted) {
  return dtype == wanted ? 0 : simd::kSignBit;
}

void CopyFlipped(const uint8_t* from, int64_t count, uint8_t flip,
                 uint8_t* to) {
  for (int64_t i = 0; i < count; ++i) to[i] = from[i] ^ flip;
}

// Writes `count` zero points of operand 0 or 1, from number `first` on, shifted
// as the operand's bytes are. A shorter list of them repeats.
void ReadZeroPoints(const KernelContext& context, int operand, int64_t first,
                    int64_t count, int32_t* to) {
  const DType dtype = context.input(operand).dtype();
  int32_t shift = 0;
  if (operand == 0 && dtype == DType::kInt8) shift = simd::kSignBit;
  if (operand == 1 && dtype == DType::kUint8) shift = -simd::kSignBit;
  if (operand + 2 >= context.num_inputs()) {
    std::fill_n(to, count, shift);
    return;
  }
  const Tensor& zero = context.input(operand + 2);
  if (zero.size() == 1) {
    std::fill_n(to, count, IntAt(zero, 0) + shift);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    to[i] =
        static_cast<int32_t>(IntAt(zero, (first + i) % zero.size())) + shift;
  }
}

// The matrices of input 1, packed once if it is constant.
class IntegerWeights {
 public:
  static absl::StatusOr<IntegerWeights> Prepare(const PrepareContext& context,
                                                const WeightSet& set) {
    IntegerWeights weights;
    weights.set_ = set;
    if (!context.is_weight(1)) return weights;
    const auto pack =
        [weights](Weight& weight) -> absl::StatusOr<Weight::FormPtr> {
      ASSIGN_OR_RETURN(const Tensor value, weight.Read());
      ASSIGN_OR_RETURN(
          Tensor packed,
          AllocateInHugePages(DType::kInt32, weights.PackedShape()));
      weights.Pack(value, packed);
      return std::make_shared<TensorForm>(std::move(packed));
    };
    weights.constant_ =
        context.Pack(1, "bytes",
                     {set.count, set.layout.taps, set.layout.columns,
                      set.layout.column_stride},
                     pack);
    return weights;
  }

  // [matrix, packed words]
  absl::StatusOr<Tensor> Get(const KernelContext& context) const {
    if (constant_) {
      const Tensor& packed = context.form<TensorForm>(*constant_).tensor;
      return Tensor::View(packed.data<int32_t>(), packed.shape());
    }
    ASSIGN_OR_RETURN(Tensor packed,
                     context.Temporary(DType::kInt32, PackedShape()));
    Pack(context.input(1), packed);
    return packed;
  }

  const simd::WeightLayout& layout() const { return set_.layout; }
  int64_t count() const { return set_.count; }
  int64_t depth() const { return set_.layout.taps * set_.layout.depth; }

 private:
  Shape PackedShape() const {
    return {set_.count, simd::IntegerPackedWords(depth(), set_.layout.columns)};
  }

  void Pack(const Tensor& weights, Tensor& packed) const {
    for (int64_t i = 0; i < set_.count; ++i) {
      simd::PackIntegerColumns(
          weights.data<uint8_t>() + i * set_.stride,
          Flip(weights.dtype(), DType::kInt8), set_.layout,
          packed.mutable_data<int32_t>() + i * packed.dim(1));
    }
  }

  WeightSet set_;
  std::optional<PackedInput> constant_;
};

// One product. `copy_row` writes a row of A as uint8.
struct IntegerProduct {
  int64_t rows;
  int64_t first_a_zero;
  int64_t matrix;  // of the weights
  int32_t* c;
  int64_t c_stride;
  absl::FunctionRef<void(int64_t row, uint8_t* to)> copy_row;
  simd::Epilogue epilogue;
};

absl::Status Multiply(const KernelContext& context, const IntegerWeights& b,
                      const Tensor& packed, const IntegerProduct& product) {
  RETURN_IF_ERROR(context.Poll());
  const int64_t rows = product.rows;
  const int64_t columns = b.layout().columns;
  const int64_t panel = simd::GemmPanelColumns();
  const int64_t row_words = simd::IntegerRowWords(b.depth());
  ASSIGN_OR_RETURN(Tensor a,
                   context.Temporary(DType::kUint32, {rows, row_words}));
  ASSIGN_OR_RETURN(
      Tensor offsets,
      context.Temporary(DType::kInt32, {2 * rows + columns + panel}));
  int32_t* a_zero = offsets.mutable_data<int32_t>();
  int32_t* a_sum = a_zero + rows;
  int32_t* b_zero = a_sum + rows;
  ReadZeroPoints(context, 0, product.first_a_zero, rows, a_zero);
  ReadZeroPoints(context, 1, product.matrix * columns, columns, b_zero);
  std::fill_n(b_zero + columns, panel, 0);
  const auto pack_rows = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      uint32_t* to = a.mutable_data<uint32_t>() + row * row_words;
      if (b.depth() > 0) product.copy_row(row, reinterpret_cast<uint8_t*>(to));
      a_sum[row] = static_cast<int32_t>(simd::PackIntegerRow(b.depth(), to) -
                                        b.depth() * a_zero[row]);
    }
  };
  context.ParallelFor(rows, static_cast<double>(row_words) / 4, pack_rows);
  const simd::IntegerGemmArgs args = {
      .a = a.data<uint32_t>(),
      .depth = b.depth(),
      .packed_b = packed.data<int32_t>() + product.matrix * packed.dim(1),
      .a_zero = a_zero,
      .a_sum = a_sum,
      .b_zero = b_zero,
      .c = product.c,
      .c_stride = product.c_stride,
      .epilogue = product.epilogue};
  ForEachBlock(
      context,
      {rows, b.depth(), columns, panel, IntegerProductNs(rows, b.layout())},
      [&](const simd::GemmBlock& block) { simd::IntegerGemm(args, block); });
  return absl::OkStatus();
}

struct IntegerMatMul {
  absl::Status operator()(const KernelContext& context) const {
    ASSIGN_OR_RETURN(const Tensor packed, weights.Get(context));
    const Tensor& input = context.input(0);
    const uint8_t flip = Flip(input.dtype(), DType::kUint8);
    const int64_t depth = weights.depth();
    const int64_t columns = weights.layout().columns;
    for (int64_t i = 0; i < first_row.count(); ++i) {
      const int64_t first = first_row.Offset(i);
      const auto copy_row = [&](int64_t row, uint8_t* to) {
        CopyFlipped(input.data<uint8_t>() + (first + row) * depth, depth, flip,
                    to);
      };
      const int64_t at = i * first_row.rows * columns;
      int32_t* c = context.output().mutable_data<int32_t>() + at;
      RETURN_IF_ERROR(
          Multiply(context, weights, packed,
                   {first_row.rows, first, matrix.Offset(i), c, columns,
                    copy_row, BindEpilogue(epilogue, context).At(at, 0)}));
    }
    return absl::OkStatus();
  }

  // For each product, Offset gives its first row of A and its matrix of B.
  Matrices first_row;
  Matrices matrix;
  IntegerWeights weights;
  ops::PlacedEpilogue epilogue;
};

absl::StatusOr<Kernel> PrepareIntegerMatMul(const PrepareContext& context) {
  if (context.output().size() == 0) return EmptyKernel();
  const Matrices a = Matrices::Of(context.input(0).shape());
  const Matrices b =
      Matrices::Of(context.input(1).shape(), {}, Matrices::Vector::kColumn);
  const auto numbered = [](Shape dims, int64_t rows) {
    dims.insert(dims.end(), {rows, 1});
    return Matrices::Of(dims);
  };
  Matrices first_row = numbered(a.batch, a.rows);
  Matrices matrix = numbered(b.batch, 1);
  if (b.count() == 1) first_row.MergeBatchIntoRows();
  const Shape batch = CommonBatch(first_row.batch, matrix.batch);
  first_row.BroadcastTo(batch);
  matrix.BroadcastTo(batch);
  ASSIGN_OR_RETURN(IntegerWeights weights,
                   IntegerWeights::Prepare(context, {b.AsWeights(), b.count(),
                                                     b.rows * b.columns}));
  const auto epilogue =
      context.attrs<ops::IntegerMatMulAttrs>().placed_epilogue();
  return Kernel{
      .run = IntegerMatMul{first_row, matrix, std::move(weights), epilogue},
      .cost_ns =
          IntegerProductNs(first_row.count() * first_row.rows, b.AsWeights()),
      .splits = true,
      .in_place = ResidualMask(epilogue)};
}

struct IntegerConv {
  absl::Status operator()(const KernelContext& context) const {
    ASSIGN_OR_RETURN(const Tensor packed, weights.Get(context));
    const uint8_t flip = Flip(context.input(0).dtype(), DType::kUint8);
    const uint8_t zero =
        context.num_inputs() > 2 ? *context.input(2).data<uint8_t>() : 0;
    Tensor padded;
    ASSIGN_OR_RETURN(const void* image, patches.Image(context, zero, padded));
    const simd::RowLayout rows = patches.rows();
    const int64_t columns = weights.layout().columns;
    for (int64_t group = 0; group < weights.count(); ++group) {
      const auto copy_row = [&](int64_t row, uint8_t* to) {
        const uint8_t* window = static_cast<const uint8_t*>(image) +
                                patches.Offset(row) + group * rows.depth;
        for (int64_t tap = 0; tap < rows.taps; ++tap) {
          CopyFlipped(window + rows.tap_offsets[tap], rows.depth, flip,
                      to + tap * rows.depth);
        }
      };
      int32_t* c = context.output().mutable_data<int32_t>() + group * columns;
      RETURN_IF_ERROR(Multiply(
          context, weights, packed,
          {patches.count(), 0, group, c, weights.count() * columns, copy_row}));
    }
    return absl::OkStatus();
  }

  Patches patches;
  IntegerWeights weights;
};

absl::StatusOr<Kernel> PrepareIntegerConv(const PrepareContext& context) {
  const auto& attrs = context.attrs<ops::ConvAttrs>();
  if (context.output().size() == 0) return EmptyKernel();
  ASSIGN_OR_RETURN(
      const ops::WindowGeometry geometry,
      ops::ConvGeometry(attrs, context.input(0), context.input(1)));
  const WeightSet set = FilterMatrices(attrs.filter_layout, geometry);
  ASSIGN_OR_RETURN(Patches patches, Patches::Of(geometry, /*merge_taps=*/true));
  ASSIGN_OR_RETURN(IntegerWeights weights,
                   IntegerWeights::Prepare(context, set));
  const double cost_ns =
      IntegerProductNs(patches.count() * set.count, set.layout);
  return Kernel{.run = IntegerConv{std::move(patches), std::move(weights)},
                .cost_ns = cost_ns,
                .splits = true};
}

}  // namespace

void AddQuantizedIntegerProductsKernels(KernelRegistry& registry) {
  registry.Add(ops::kIntegerMatMul, PrepareIntegerMatMul);
  registry.Add(ops::kIntegerConv, PrepareIntegerConv);
}

}  // namespace sluice
