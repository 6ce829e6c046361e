#include "kernels/linalg/products.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/tensor/own_pages.h"
#include "kernels/huge_pages.h"

namespace sluice {
namespace {

// Below this a product is over before another thread could join in.
constexpr double kSerialNs = 10'000;
// Blocks stay below this, so that a run can be cancelled between them.
constexpr double kLongestBlockNs = 5e6;
constexpr double kPackNsPerFloat = 0.3;

template <typename Float>
Float* MatrixIn(Float* weights, const WeightSet& set, int64_t i) {
  return weights + i / set.inner * set.outer_stride +
         i % set.inner * set.stride;
}

// Packing only moves the elements, so the original need not stay.
absl::StatusOr<Weight::FormPtr> PackForGood(Weight& weight,
                                            const WeightSet& set) {
  const int64_t size = set.PackedSize();
  ASSIGN_OR_RETURN(const Tensor elements, weight.Read());
  ASSIGN_OR_RETURN(Tensor packed,
                   AllocateInHugePages(DType::kFloat32, {set.count, size}));
  PackWeightSet(elements.data<float>(), set, size,
                packed.mutable_data<float>());
  weight.Supersede([=, shape = weight.shape()]() -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(Tensor whole, AllocateOwnPages(DType::kFloat32, shape));
    for (int64_t i = 0; i < set.count; ++i) {
      simd::UnpackColumns(packed.data<float>() + i * size, set.layout,
                          MatrixIn(whole.mutable_data<float>(), set, i));
    }
    return whole;
  });
  return std::make_shared<TensorForm>(std::move(packed));
}

}  // namespace

double ProductNs(int64_t rows, int64_t depth, int64_t columns) {
  constexpr double kMultiplyAddsPerNs = 50;
  // Reading the weights costs about as much as another row, writing the result
  // as much as some more depth, and narrow results waste lanes.
  return static_cast<double>(rows + 1) * static_cast<double>(depth + 8) *
         static_cast<double>(std::max<int64_t>(columns, 16)) /
         kMultiplyAddsPerNs;
}

simd::Epilogue BindEpilogue(const ops::PlacedEpilogue& epilogue,
                            const KernelContext& context) {
  const auto operand = [&](int input) {
    return input == ops::PlacedEpilogue::kAbsent
               ? nullptr
               : context.input(input).data<float>();
  };
  return {operand(epilogue.scale_input()), operand(epilogue.bias_input()),
          operand(epilogue.residual_input()), epilogue.activation};
}

uint32_t ResidualMask(const ops::PlacedEpilogue& epilogue) {
  return epilogue.residual ? InputMask(epilogue.residual_input()) : 0;
}

void PackWeightSet(const float* weights, const WeightSet& set, int64_t size,
                   float* packed) {
  if (size == 0) return;
  for (int64_t i = 0; i < set.count; ++i) {
    simd::PackColumns(MatrixIn(weights, set, i), set.layout, 0,
                      set.layout.columns, packed + i * size);
  }
}

PackedWeights::PackedWeights(const PrepareContext& context,
                             const WeightSet& set, int input)
    : set_(set), input_(input), size_(set.PackedSize()) {
  if (!context.is_weight(input)) return;
  const simd::WeightLayout& layout = set.layout;
  constant_ = context.Pack(
      input, "panels",
      {layout.taps, layout.depth, layout.columns, layout.tap_stride,
       layout.depth_stride, layout.column_stride, set.count, set.stride,
       set.inner, set.outer_stride},
      [set](Weight& weight) { return PackForGood(weight, set); });
}

absl::StatusOr<const float*> PackedWeights::Get(const KernelContext& context,
                                                Tensor& scratch) const {
  if (constant_)
    return context.form<TensorForm>(*constant_).tensor.data<float>();
  if (size_ == 0) return nullptr;
  ASSIGN_OR_RETURN(scratch,
                   context.Temporary(DType::kFloat32, {set_.count, size_}));
  const float* weights = context.input(input_).data<float>();
  float* packed = scratch.mutable_data<float>();
  const int64_t width = simd::GemmPanelColumns();
  const int64_t columns = set_.layout.columns;
  const int64_t panels = CeilDiv(columns, width);
  const auto pack = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % panels * width;
      simd::PackColumns(MatrixIn(weights, set_, i / panels), set_.layout,
                        column, std::min(column + width, columns),
                        packed + i / panels * size_);
    }
  };
  context.ParallelFor(set_.count * panels,
                      kPackNsPerFloat * static_cast<double>(size_) /
                          static_cast<double>(panels),
                      pack);
  return packed;
}

void ForEachBlock(const KernelContext& context, const ProductSize& size,
                  absl::FunctionRef<void(const simd::GemmBlock&)> multiply) {
  const int64_t threads =
      size.cost_ns < kSerialNs ? 1 : context.host().threads();
  if (threads == 1 && size.cost_ns < kLongestBlockNs) {
    multiply({0, size.rows, 0, size.columns});
    return;
  }
  // Threads that divide the rows each read all of B, but mostly keep A and C to
  // themselves from one layer to the next.
  const int64_t tiles = CeilDiv(size.rows, simd::kGemmTileRows);
  const bool share_columns =
      size.depth * size.columns > size.rows * (size.depth + size.columns);
  const int64_t width = share_columns ? size.panel_columns : size.columns;
  const int64_t across = CeilDiv(size.columns, width);
  // With this many rows, reading B from memory hides behind the arithmetic.
  constexpr int64_t kTilesPerThread = 8;
  int64_t down = tiles >= threads * kTilesPerThread ? threads
                 : across >= 4 * threads            ? 1
                                         : threads / std::gcd(threads, across);
  const double block_ns = size.cost_ns / static_cast<double>(across * down);
  down *= 1 + static_cast<int64_t>(std::min(block_ns / kLongestBlockNs, 1e9));
  // More blocks than threads let a thread that starts late do less.
  constexpr int64_t kTilesPerBlock = 16;
  if (!share_columns) {
    down *= std::clamp<int64_t>(tiles / (down * kTilesPerBlock), 1, 8);
  }
  down = std::min(down, tiles);

  const auto row = [&](int64_t block) {
    const int64_t tile = tiles / down * block + std::min(block, tiles % down);
    return std::min(tile * simd::kGemmTileRows, size.rows);
  };
  const auto multiply_range = [&](int64_t begin, int64_t end) {
    if (across == 1) return multiply({row(begin), row(end), 0, size.columns});
    while (begin < end) {
      const int64_t left = begin % across;
      const int64_t right = std::min(across, left + end - begin);
      multiply({row(begin / across), row(begin / across + 1), left * width,
                std::min(right * width, size.columns)});
      begin += right - left;
    }
  };
  context.ParallelFor(across * down,
                      size.cost_ns / static_cast<double>(across * down),
                      multiply_range);
}

void ForEachBand(const simd::GemmBlock& block, int64_t rows,
                 absl::FunctionRef<void(const simd::GemmBlock&)> visit) {
  for (simd::GemmBlock band = block; band.row_begin < block.row_end;
       band.row_begin = band.row_end) {
    band.row_end = std::min(band.row_begin + rows, block.row_end);
    visit(band);
  }
}

void ParallelGemm(const KernelContext& context, const simd::GemmArgs& args,
                  int64_t rows) {
  const int64_t depth = args.rows.taps * args.rows.depth;
  const double cost_ns = ProductNs(rows, depth, args.columns);
  if (cost_ns < kSerialNs) return simd::Gemm(args, {0, rows, 0, args.columns});
  // A row or two take several panels at once.
  const int64_t panel = simd::GemmPanelColumns() * (rows <= 2 ? 4 : 1);
  ForEachBlock(context, {rows, depth, args.columns, panel, cost_ns},
               [&](const simd::GemmBlock& block) { simd::Gemm(args, block); });
}

}  // namespace sluice
