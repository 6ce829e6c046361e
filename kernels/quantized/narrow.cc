#include "graph/ops/quantized/narrow.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "kernels/array/elements.h"
#include "kernels/linalg/joined_rows.h"
#include "kernels/linalg/matrices.h"
#include "kernels/linalg/products.h"
#include "kernels/quantized/panel_input.h"
#include "kernels/simd/narrow_gemm.h"

namespace sluice {
namespace {

static_assert(ops::kBlockMultiple % simd::kDepthStep == 0);

simd::WeightLayout LayoutOf(const TensorInfo& input, bool by_column) {
  Matrices matrix = Matrices::Of(input.shape());
  if (by_column) matrix.Transpose();
  return matrix.AsWeights();
}

// The inputs of a node that make up an ops::NarrowMatrix.
class NarrowInputs {
 public:
  // Those of one run.
  struct Bound {
    const uint32_t* b = nullptr;
    simd::BlockScales blocks;
    Tensor scratch[3];
  };

  NarrowInputs(const PrepareContext& p, const ops::NarrowMatrix& matrix)
      : matrix_(matrix),
        tiles_(&simd::ChosenTiles()),
        sign_offset_(p.input(1).dtype == DType::kInt8 ? 1 << (matrix.bits - 1)
                                                      : 0),
        weights_(Panels(p, 1)) {
    if (!matrix.has_codes()) return;
    scales_ = Panels(p, 2);
    if (p.input(3).rank() > 0) zeros_ = Panels(p, 3);
  }

  absl::Status Bind(const KernelContext& c, Bound& bound) const {
    ASSIGN_OR_RETURN(bound.b, weights_.Get(c, bound.scratch[0]));
    if (!scales_) return absl::OkStatus();
    simd::BlockScales& blocks = bound.blocks;
    blocks.block = CeilDiv(matrix_.block, simd::kDepthStep) * simd::kDepthStep;
    ASSIGN_OR_RETURN(blocks.scales, scales_->Get(c, bound.scratch[1]));
    blocks.scales_panel_words = scales_->layout().panel_words();
    if (!zeros_) {
      blocks.zero = static_cast<float>(DoubleAt(c.input(3), 0) + sign_offset_);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(blocks.zeros, zeros_->Get(c, bound.scratch[2]));
    blocks.zeros_panel_words = zeros_->layout().panel_words();
    blocks.zero_bits = zeros_->layout().bits;
    return absl::OkStatus();
  }

  // Replaces the codes of a column with the bits of their floats. `scratch` has
  // two words for each block.
  void Dequantize(const Bound& bound, int64_t column, uint32_t* codes,
                  uint32_t* scratch) const {
    const simd::BlockScales& blocks = bound.blocks;
    uint32_t* scales = scratch;
    uint32_t* zeros = scratch + num_blocks();
    simd::ReadColumn(scales_->layout(), blocks.scales, column, num_blocks(),
                     scales);
    if (zeros_) {
      simd::ReadColumn(zeros_->layout(), blocks.zeros, column, num_blocks(),
                       zeros);
    }
    for (int64_t i = 0, k = 0; i < num_blocks(); ++i) {
      const float zero = !zeros_ ? blocks.zero
                         : blocks.zero_bits == 32
                             ? std::bit_cast<float>(zeros[i])
                             : static_cast<float>(zeros[i]);
      for (const int64_t end = std::min(k + matrix_.block, depth()); k < end;
           ++k) {
        codes[k] =
            std::bit_cast<uint32_t>((static_cast<float>(codes[k]) - zero) *
                                    std::bit_cast<float>(scales[i]));
      }
    }
  }

  const simd::Tiles* tiles() const { return tiles_; }
  const simd::PanelLayout& layout() const { return weights_.layout(); }
  int64_t depth() const { return matrix_.depth; }
  int64_t columns() const { return layout().source.columns; }
  int64_t num_blocks() const {
    return scales_ ? scales_->layout().source.depth : 0;
  }

 private:
  PanelInput Panels(const PrepareContext& p, int input) const {
    const TensorInfo& type = p.input(input);
    const int bits = 8 * static_cast<int>(DTypeSize(type.dtype));
    simd::PanelLayout layout = {.source = LayoutOf(type, matrix_.by_column),
                                .source_bits = bits,
                                .bits = bits,
                                .width = tiles_->panel_columns};
    if (bits > 8) return {p, input, layout};
    layout.bits = matrix_.bits;
    layout.offset = sign_offset_;
    if (matrix_.packed) {
      layout.source_bits = matrix_.bits;
      layout.source.depth *= 8 / matrix_.bits;
      layout.source.column_stride *= 8 / matrix_.bits;
    }
    return {p, input, layout};
  }

  ops::NarrowMatrix matrix_;
  const simd::Tiles* tiles_;
  uint8_t sign_offset_;  // Tiles take codes that are unsigned.
  PanelInput weights_;
  std::optional<PanelInput> scales_;
  std::optional<PanelInput> zeros_;
};

struct NarrowMatMul {
  absl::Status operator()(const KernelContext& c) const {
    NarrowInputs::Bound bound;
    RETURN_IF_ERROR(matrix.Bind(c, bound));
    const bool rounds = format >= simd::kRoundedCodes8;
    const int64_t block = bound.blocks.block;
    const int64_t step = rounds ? simd::RoundedGroup(block) : simd::kDepthStep;
    const int64_t depth = CeilDiv(matrix.depth(), step) * step;
    Tensor padded;
    Tensor rounded;
    const Tensor* a = &c.input(0);
    if (depth > matrix.depth()) {
      ASSIGN_OR_RETURN(padded, Padded(c, depth));
      a = &padded;
    }
    if (rounds) {
      ASSIGN_OR_RETURN(rounded, Rounded(c, a->data<float>(), depth, block));
      a = &rounded;
    }
    const auto row_bytes = static_cast<int64_t>(a->bytes()) / rows;
    const simd::NarrowProduct product = {
        .tiles = matrix.tiles(),
        .format = format,
        .a = a->data<uint8_t>(),
        .rows = simd::RowLayout::Matrix(row_bytes, row_bytes),
        .b = bound.b,
        .panel_words = matrix.layout().panel_words(),
        .depth = depth,
        .blocks = bound.blocks,
        .c = c.output().mutable_data(),
        .c_stride = matrix.columns(),
        .epilogue = BindEpilogue(epilogue, c)};
    const int64_t panel =
        matrix.layout().width * (rows <= 2 ? simd::kWideRows : 1);
    ForEachBlock(
        c, {rows, depth, matrix.columns(), panel, CostNs()},
        [&](const simd::GemmBlock& part) { simd::NarrowGemm(product, part); });
    return absl::OkStatus();
  }

  absl::Status Together(Runs runs) const {
    return MultiplyJoined(
        runs, matrix.depth(), matrix.columns(), epilogue,
        [&](const KernelContext& joined, int64_t all_rows) {
          return NarrowMatMul{matrix, format, all_rows, epilogue}(joined);
        });
  }

  absl::StatusOr<Tensor> Padded(const KernelContext& c, int64_t depth) const {
    ASSIGN_OR_RETURN(Tensor padded,
                     c.Temporary(DType::kFloat32, {rows, depth}));
    for (int64_t row = 0; row < rows; ++row) {
      float* to = padded.mutable_data<float>() + row * depth;
      std::fill(std::copy_n(c.input(0).data<float>() + row * matrix.depth(),
                            matrix.depth(), to),
                to + depth, 0);
    }
    return padded;
  }

  absl::StatusOr<Tensor> Rounded(const KernelContext& c, const float* a,
                                 int64_t depth, int64_t block) const {
    const int64_t bytes = simd::RoundedRowBytes(depth, block);
    ASSIGN_OR_RETURN(Tensor rounded, c.Temporary(DType::kUint8, {rows, bytes}));
    c.ParallelFor(
        rows, static_cast<double>(depth) / 4, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            simd::RoundBlocks(a + row * depth, depth, block,
                              rounded.mutable_data<uint8_t>() + row * bytes);
          }
        });
    return rounded;
  }

  // A few rows wait for the weights, which a second thread reads as fast.
  double CostNs() const {
    constexpr double kWordsPerNs = 3;
    return std::max(ProductNs(rows, matrix.depth(), matrix.columns()) /
                        (format >= simd::kRoundedCodes8 ? 2 : 1),
                    static_cast<double>(matrix.layout().words()) / kWordsPerNs);
  }

  NarrowInputs matrix;
  simd::Format format;
  int64_t rows;
  ops::PlacedEpilogue epilogue;
};

simd::Format FormatOf(const ops::NarrowMatMulAttrs& attrs, DType dtype) {
  if (dtype == DType::kFloat16) return simd::kFloat16;
  if (dtype == DType::kBFloat16) return simd::kBFloat16;
  switch (attrs.matrix.bits) {
    case 2:
      return attrs.rounds ? simd::kRoundedCodes2 : simd::kCodes2;
    case 4:
      return attrs.rounds ? simd::kRoundedCodes4 : simd::kCodes4;
    default:
      return attrs.rounds ? simd::kRoundedCodes8 : simd::kCodes8;
  }
}

absl::StatusOr<Kernel> PrepareNarrowMatMul(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::NarrowMatMulAttrs>();
  const DType dtype = p.input(1).dtype;
  if (dtype == DType::kFloat32) return p.UnsupportedDType(dtype);
  if (p.output().size() == 0) return EmptyKernel();
  const NarrowMatMul product = {{p, attrs.matrix},
                                FormatOf(attrs, dtype),
                                p.input(0).size() / attrs.matrix.depth,
                                attrs.placed_epilogue()};
  Kernel kernel = {.run = product,
                   .cost_ns = product.CostNs(),
                   .splits = true,
                   .in_place = ResidualMask(product.epilogue)};
  const auto matrix = p.inputs().subspan(1, attrs.matrix.end_of_inputs() - 1);
  if (std::ranges::all_of(matrix,
                          [](auto* x) { return x->value || x->weight; })) {
    OfferToShare<NarrowMatMul>(kernel, product.rows,
                               attrs.matrix.depth * product.matrix.columns());
  }
  return kernel;
}

// Calls read(column, scratch, to) for each index, with words of scratch.
template <typename Read>
absl::Status ForEachIndex(const KernelContext& c, array::IndexRange range,
                          int64_t scratch_words, Read read) {
  RETURN_IF_ERROR(range.Check(c.input(0)));
  const array::Indices indices(c.input(0));
  const int64_t count = c.input(0).size();
  const int64_t bytes = static_cast<int64_t>(c.output().bytes()) / count;
  const auto gather = [&](int64_t begin, int64_t end) {
    ASSIGN_OR_RETURN(Tensor scratch,
                     c.Temporary(DType::kUint32, {scratch_words}));
    for (int64_t i = begin; i < end; ++i) {
      read(range.Wrap(indices[i]), scratch.mutable_data<uint32_t>(),
           c.output().mutable_data<char>() + i * bytes);
    }
    return absl::OkStatus();
  };
  return c.ParallelFor(count, static_cast<double>(bytes), gather);
}

struct GatherNarrow {
  absl::Status operator()(const KernelContext& c) const {
    NarrowInputs::Bound bound;
    RETURN_IF_ERROR(matrix.Bind(c, bound));
    const int64_t depth = matrix.depth();
    const auto read = [&](int64_t column, uint32_t* fields, void* to) {
      simd::ReadColumn(matrix.layout(), bound.b, column, depth, fields);
      if (matrix.num_blocks() == 0) {
        std::copy_n(fields, depth, static_cast<uint16_t*>(to));
        return;
      }
      matrix.Dequantize(bound, column, fields, fields + depth);
      std::memcpy(to, fields, depth * sizeof(float));
    };
    return ForEachIndex(c, {matrix.columns(), negative},
                        depth + 2 * matrix.num_blocks(), read);
  }

  NarrowInputs matrix;
  bool negative;
};

struct GatherFloats {
  absl::Status operator()(const KernelContext& c) const {
    Tensor scratch;
    ASSIGN_OR_RETURN(const float* packed, weights.Get(c, scratch));
    const auto read = [&](int64_t column, uint32_t* /*scratch*/, void* to) {
      simd::UnpackColumn(packed, layout.depth, layout.columns, column,
                         static_cast<float*>(to));
    };
    return ForEachIndex(c, {layout.columns, negative}, 0, read);
  }

  simd::WeightLayout layout;
  PackedWeights weights;
  bool negative;
};

absl::StatusOr<Kernel> PrepareGatherColumns(const PrepareContext& p) {
  const auto& [matrix, negative] = p.attrs<ops::GatherColumnsAttrs>();
  if (p.output().size() == 0) return EmptyKernel();
  Kernel kernel = {.cost_ns = 2 * static_cast<double>(p.output().size()),
                   .splits = true};
  if (p.input(1).dtype == DType::kFloat32) {
    const simd::WeightLayout layout = LayoutOf(p.input(1), matrix.by_column);
    kernel.run = GatherFloats{layout, {p, {layout}}, negative};
  } else {
    kernel.run = GatherNarrow{{p, matrix}, negative};
  }
  return kernel;
}

}  // namespace

void AddQuantizedNarrowKernels(KernelRegistry& registry) {
  registry.Add(ops::kNarrowMatMul, PrepareNarrowMatMul);
  registry.Add(ops::kGatherColumns, PrepareGatherColumns);
}

}  // namespace sluice
