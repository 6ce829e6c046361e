// A convolution whose taps lie so far apart that many read only padding, as in
// an atrous pyramid. It adds up one product for each tap, over just the pixels
// at which that tap is inside the image.

#include <algorithm>
#include <utility>

#include "kernels/conv/conv.h"

namespace sluice {
namespace {

// A band's sums and a part of one tap's filter share the second-level cache.
constexpr int64_t kBandPixels = 240;
constexpr int64_t kFilterFloats = int64_t{32} * 1024;

double ShareInside(const WindowAxis& axis) {
  double inside = 0;
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    inside += static_cast<double>(axis.OutputsInside(tap).size());
  }
  return inside / static_cast<double>(axis.taps) /
         static_cast<double>(axis.output);
}

double ShareInside(const Window& window) {
  return ShareInside(window[1]) * ShareInside(window[2]);
}

struct DilatedConv {
  absl::Status operator()(const KernelContext& context) const {
    Tensor packed;
    ASSIGN_OR_RETURN(const float* weights, filter.Get(context, packed));
    ForEachBlock(context, size, [&](const simd::GemmBlock& block) {
      ForEachBand(block, kBandPixels, [&](const simd::GemmBlock& band) {
        Convolve(context, weights, band);
      });
    });
    return absl::OkStatus();
  }

  void Convolve(const KernelContext& context, const float* weights,
                const simd::GemmBlock& band) const {
    const simd::Epilogue whole = BindEpilogue(epilogue, context);
    // A product of no depth leaves the bias and the residual.
    simd::GemmArgs args = {.a = context.input(0).data<float>(),
                           .packed_b = weights,
                           .columns = size.columns,
                           .c = context.output().mutable_data<float>(),
                           .c_stride = size.columns,
                           .epilogue = whole};
    args.epilogue.activation = {};
    simd::Gemm(args, band);

    args.b_rows = size.depth;
    const int64_t width =
        size.panel_columns *
        CeilDiv(kFilterFloats, geometry.in_channels * size.panel_columns);
    for (int64_t tap = 0; tap < geometry.taps(); ++tap) {
      args.b_first_row = tap * geometry.in_channels;
      for (simd::GemmBlock part = band; part.column_begin < band.column_end;
           part.column_begin = part.column_end) {
        part.column_end = std::min(part.column_begin + width, band.column_end);
        AddTap(args, tap, part);
      }
    }
    simd::Activate(whole.activation,
                   args.c + band.row_begin * size.columns + band.column_begin,
                   band.row_end - band.row_begin,
                   band.column_end - band.column_begin, size.columns);
  }

  // `whole` has the image, the tap's filter, the result and its scale.
  void AddTap(const simd::GemmArgs& whole, int64_t tap,
              const simd::GemmBlock& block) const {
    const auto& [z, y, x] = geometry.window;
    const int64_t channels = geometry.in_channels;
    const WindowAxis::Range inside = x.OutputsInside(tap % x.taps);
    simd::GemmArgs args = whole;
    args.rows = simd::RowLayout::Matrix(channels, x.stride * channels);
    for (int64_t line = block.row_begin / x.output;
         line * x.output < block.row_end; ++line) {
      const int64_t first = line * x.output;
      const int64_t begin = std::max(inside.begin, block.row_begin - first);
      const int64_t end = std::min(inside.end, block.row_end - first);
      const int64_t in_y = y.Start(line % y.output) + tap / x.taps * y.dilation;
      if (begin >= end || in_y < 0 || in_y >= y.input) continue;
      const int64_t in_x = x.Start(begin) + tap % x.taps * x.dilation;
      args.a = whole.a +
               ((line / y.output * y.input + in_y) * x.input + in_x) * channels;
      args.c = whole.c + (first + begin) * size.columns;
      args.epilogue = {.scale = whole.epilogue.scale, .residual = args.c};
      simd::Gemm(args, {0, end - begin, block.column_begin, block.column_end});
    }
  }

  ops::WindowGeometry geometry;
  ProductSize size;
  PackedWeights filter;
  ops::PlacedEpilogue epilogue;
};

}  // namespace

bool SuitsDilated(const ops::WindowGeometry& geometry) {
  // Shallower products spend what they save on adding to their results.
  constexpr int64_t kFewestChannels = 64;
  constexpr double kLargestShare = 0.85;
  constexpr int64_t kFewestOutputs = 9;  // so that the filter is not narrow
  const auto& [z, y, x] = geometry.window;
  return geometry.out_channels >= kFewestOutputs &&
         geometry.spatial_rank <= 2 && geometry.groups == 1 &&
         geometry.in_channels >= kFewestChannels &&
         y.dilation * x.dilation > 1 &&
         ShareInside(geometry.window) <= kLargestShare;
}

absl::StatusOr<Kernel> PrepareDilated(const PrepareContext& context,
                                      const ops::WindowGeometry& geometry) {
  const auto& attrs = context.attrs<ops::ConvAttrs>();
  const WeightSet set = FilterMatrices(attrs.filter_layout, geometry);
  ProductSize size = {.rows = context.output().size() / geometry.out_channels,
                      .depth = geometry.taps() * geometry.in_channels,
                      .columns = geometry.out_channels,
                      .panel_columns = simd::GemmPanelColumns()};
  size.cost_ns = ProductNs(size.rows, size.depth, size.columns) *
                 ShareInside(geometry.window);
  const auto epilogue = attrs.placed_epilogue();
  return Kernel{.run = DilatedConv{geometry, size, {context, set}, epilogue},
                .cost_ns = size.cost_ns,
                .splits = true,
                .in_place = ResidualMask(epilogue)};
}

}  // namespace sluice
