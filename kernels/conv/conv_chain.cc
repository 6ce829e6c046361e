// Each thread takes a band of the result's rows, and keeps only the rows of the
// images in between that one depthwise window covers.

#include "graph/ops/conv/conv_chain.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/conv/conv.h"
#include "kernels/simd/depthwise.h"

namespace sluice {
namespace {

// The run can be cancelled between bands.
constexpr double kLongestBandNs = 5e6;

// Short rows are projected several at a time, to fill the product's tiles.
constexpr int64_t kLeastProjectedPixels = 48;

// A link that is one matrix product.
struct DenseLink {
  static absl::StatusOr<DenseLink> Prepare(const PrepareContext& context,
                                           const ops::ConvLink& link) {
    ASSIGN_OR_RETURN(Patches patches,
                     Patches::Of(link.geometry, /*merge_taps=*/true));
    const WeightSet set = FilterMatrices(link.filter_layout, link.geometry);
    const double cost_ns =
        ProductNs(patches.count(), set.layout.taps * set.layout.depth,
                  set.layout.columns);
    return DenseLink{std::move(patches),
                     {context, set, link.filter_input()},
                     link.epilogue,
                     set.layout.columns,
                     cost_ns};
  }

  // All but where A and C are.
  absl::StatusOr<simd::GemmArgs> Bind(const KernelContext& context,
                                      Tensor& scratch) const {
    ASSIGN_OR_RETURN(const float* weights, filter.Get(context, scratch));
    return simd::GemmArgs{.rows = patches.rows(),
                          .packed_b = weights,
                          .columns = columns,
                          .c_stride = columns,
                          .epilogue = BindEpilogue(epilogue, context)};
  }

  Patches patches;
  PackedWeights filter;
  ops::PlacedEpilogue epilogue;
  int64_t columns;
  double cost_ns;
};

struct ChainedConvs {
  struct Operands {
    simd::GemmArgs expand;
    simd::DepthwiseArgs depthwise;
    simd::GemmArgs project;
  };

  absl::Status operator()(const KernelContext& context) const {
    Operands operands;
    Tensor scratch[4];
    ASSIGN_OR_RETURN(operands.depthwise, depthwise.Bind(context, scratch[0]));
    if (expand) {
      ASSIGN_OR_RETURN(operands.expand, expand->Bind(context, scratch[1]));
      ASSIGN_OR_RETURN(const void* image,
                       expand->patches.Image(context, 0, scratch[2]));
      operands.expand.a = static_cast<const float*>(image);
    }
    if (project) {
      ASSIGN_OR_RETURN(operands.project, project->Bind(context, scratch[3]));
    }

    // Bands are few, since neighbours both expand the rows at their border.
    const int64_t rows = depthwise.geometry.batch * operands.depthwise.y.output;
    const int64_t threads = context.host().threads();
    const auto turns = static_cast<int64_t>(
        1 + cost_ns / (kLongestBandNs * static_cast<double>(threads)));
    const int64_t bands = std::min(rows, threads * turns);
    return context.ParallelFor(bands, cost_ns / static_cast<double>(bands),
                               [&](int64_t begin, int64_t end) {
                                 return Convolve(context, operands,
                                                 rows * begin / bands,
                                                 rows * end / bands);
                               });
  }

  // Computes rows [begin, end) of the result, numbered through all images.
  absl::Status Convolve(const KernelContext& context, const Operands& operands,
                        int64_t begin, int64_t end) const {
    simd::DepthwiseArgs args = operands.depthwise;
    const WindowAxis& y = args.y;
    Tensor expanded;
    if (expand) {
      args.input_rows = std::min(y.Span(), y.input);
      ASSIGN_OR_RETURN(
          expanded,
          context.Temporary(DType::kFloat32,
                            {args.input_rows, args.x.input, args.channels}));
      args.input = expanded.data<float>();
    }
    Tensor filtered;
    if (project) {
      args.output_rows = CeilDiv(kLeastProjectedPixels, args.x.output);
      ASSIGN_OR_RETURN(
          filtered,
          context.Temporary(DType::kFloat32,
                            {args.output_rows, args.x.output, args.channels}));
      args.output = filtered.mutable_data<float>();
    }

    int64_t next = 0;  // The first row that is not yet expanded.
    for (int64_t row = begin; row < end; ++row) {
      const int64_t top = row / y.output * y.input;
      const int64_t start = y.Start(row % y.output);
      next = std::max(next, top + std::clamp<int64_t>(start, 0, y.input));
      for (; expand && next < top + std::min(start + y.Span(), y.input);
           ++next) {
        simd::GemmArgs product = operands.expand;
        product.a += expand->patches.Offset(next * args.x.input);
        product.c = expanded.mutable_data<float>() +
                    next % args.input_rows * args.x.input * args.channels;
        simd::Gemm(product, {0, args.x.input, 0, product.columns});
      }
      simd::DepthwiseRow(args, row, 0, args.x.output);
      if (project && ((row + 1) % args.output_rows == 0 || row + 1 == end)) {
        simd::GemmArgs product = operands.project;
        const int64_t top_row = row - row % args.output_rows;
        const int64_t at = top_row * args.x.output * product.columns;
        product.a = args.output;
        product.c = context.output().mutable_data<float>() + at;
        product.epilogue = product.epilogue.At(at, 0);
        simd::Gemm(product,
                   {(std::max(top_row, begin) - top_row) * args.x.output,
                    (row + 1 - top_row) * args.x.output, 0, product.columns});
      }
    }
    return absl::OkStatus();
  }

  std::optional<DenseLink> expand;
  DepthwiseConv depthwise;
  std::optional<DenseLink> project;
  double cost_ns = 0;
};

}  // namespace

absl::StatusOr<Kernel> PrepareConvChain(const PrepareContext& context) {
  ASSIGN_OR_RETURN(const auto chain,
                   ops::ConvChain::Of(context.attrs<ops::ConvChainAttrs>(),
                                      context.inputs()));
  ChainedConvs convs;
  convs.depthwise = DepthwiseConv::Prepare(context, chain.depthwise);
  convs.cost_ns = convs.depthwise.cost_ns;
  if (chain.expand) {
    ASSIGN_OR_RETURN(convs.expand, DenseLink::Prepare(context, *chain.expand));
    convs.cost_ns += convs.expand->cost_ns;
  }
  if (chain.project) {
    ASSIGN_OR_RETURN(convs.project,
                     DenseLink::Prepare(context, *chain.project));
    convs.cost_ns += convs.project->cost_ns;
  }
  Kernel kernel = {.cost_ns = convs.cost_ns,
                   .splits = true,
                   .in_place = ResidualMask(chain.last().epilogue)};
  kernel.run = std::move(convs);
  return kernel;
}

}  // namespace sluice
