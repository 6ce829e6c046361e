#include <algorithm>
#include <utility>

#include "kernels/conv/conv.h"
#include "kernels/linalg/matrices.h"
#include "kernels/simd/depthwise.h"

namespace sluice {
namespace {

// Long rows, as in a 1-D convolution, are divided among threads too.
constexpr int64_t kSegmentPixels = 252;

// Into the order of simd::DepthwiseArgs.
void Reorder(const float* filter, const simd::WeightLayout& layout,
             int64_t taps_across, int64_t channels, float* to) {
  const Matrices row = {
      {}, {}, taps_across, channels, layout.tap_stride, layout.column_stride};
  for (int64_t tap = 0; tap < layout.taps; tap += taps_across) {
    for (int64_t k = 0; k < layout.depth; ++k) {
      CopyToDenseRows(
          filter + tap * layout.tap_stride + k * layout.depth_stride, row, to);
      to += taps_across * channels;
    }
  }
}

// The input with `multiplier` channels for each of its own.
absl::StatusOr<Tensor> RepeatChannels(const KernelContext& context,
                                      int64_t multiplier) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(
      Tensor repeated,
      context.Temporary(DType::kFloat32, {input.size(), multiplier}));
  float* to = repeated.mutable_data<float>();
  for (const float value : input.values<float>()) {
    to = std::fill_n(to, multiplier, value);
  }
  return repeated;
}

}  // namespace

DepthwiseConv DepthwiseConv::Prepare(const PrepareContext& context,
                                     const ops::ConvLink& link) {
  constexpr double kMultiplyAddsPerNs = 25;
  const ops::WindowGeometry& geometry = link.geometry;
  const simd::WeightLayout layout =
      FilterMatrices(link.filter_layout, geometry).layout;
  DepthwiseConv conv = {
      .geometry = geometry,
      .epilogue = link.epilogue,
      .filter_input = link.filter_input(),
      .layout = layout,
      .cost_ns = static_cast<double>(geometry.Output(DType::kFloat32).size()) *
                 static_cast<double>(layout.taps * layout.depth + 1) /
                 kMultiplyAddsPerNs};
  if (!context.is_weight(conv.filter_input)) return conv;
  // Even a filter in the right order is copied, to align it.
  const int64_t across = geometry.window[2].taps;
  const int64_t channels = geometry.out_channels;
  const auto pack = [=](Weight& weight) -> absl::StatusOr<Weight::FormPtr> {
    ASSIGN_OR_RETURN(const Tensor filter, weight.Read());
    Tensor packed = filter.Clone();
    Reorder(filter.data<float>(), layout, across, channels,
            packed.mutable_data<float>());
    return std::make_shared<TensorForm>(std::move(packed));
  };
  conv.constant_filter =
      context.Pack(conv.filter_input, "taps first",
                   {layout.tap_stride, layout.depth, across}, pack);
  return conv;
}

absl::StatusOr<simd::DepthwiseArgs> DepthwiseConv::Bind(
    const KernelContext& context, Tensor& scratch) const {
  const Tensor* filter = &context.input(filter_input);
  if (constant_filter) {
    filter = &context.form<TensorForm>(*constant_filter).tensor;
  } else if (layout.column_stride > 1 || layout.depth > 1) {
    ASSIGN_OR_RETURN(scratch,
                     context.Temporary(DType::kFloat32, {filter->size()}));
    Reorder(filter->data<float>(), layout, geometry.window[2].taps,
            geometry.out_channels, scratch.mutable_data<float>());
    filter = &scratch;
  }
  return simd::DepthwiseArgs{.input = context.input(0).data<float>(),
                             .filter = filter->data<float>(),
                             .output = context.output().mutable_data<float>(),
                             .y = geometry.window[1],
                             .x = geometry.window[2],
                             .channels = geometry.out_channels,
                             .group = layout.depth,
                             .epilogue = BindEpilogue(epilogue, context)};
}

absl::Status DepthwiseConv::operator()(const KernelContext& context) const {
  Tensor filter;
  ASSIGN_OR_RETURN(simd::DepthwiseArgs args, Bind(context, filter));
  Tensor repeated;
  if (const int64_t multiplier = geometry.out_channels / geometry.in_channels;
      multiplier > 1) {
    ASSIGN_OR_RETURN(repeated, RepeatChannels(context, multiplier));
    args.input = repeated.data<float>();
  }

  const int64_t width = args.x.output;
  const int64_t segments = CeilDiv(width, kSegmentPixels);
  const int64_t count = geometry.batch * args.y.output * segments;
  const auto convolve = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t x = i % segments * kSegmentPixels;
      simd::DepthwiseRow(args, i / segments, x,
                         std::min(x + kSegmentPixels, width));
    }
  };
  context.ParallelFor(count, cost_ns / static_cast<double>(count), convolve);
  return absl::OkStatus();
}

bool SuitsDepthwise(const ops::WindowGeometry& geometry) {
  // With many outputs for each input, a group's product fills its vectors.
  constexpr int64_t kMaxMultiplier = 15;
  if (geometry.spatial_rank > 2 || geometry.groups == 1) return false;
  const int64_t group = geometry.in_channels / geometry.groups;
  if (group == 1)
    return geometry.out_channels <= kMaxMultiplier * geometry.groups;
  return (group == 4 || group == 8) && geometry.window[2].taps == 3 &&
         geometry.out_channels == geometry.in_channels;
}

absl::StatusOr<Kernel> PrepareDepthwise(const PrepareContext& context,
                                        const ops::WindowGeometry& geometry) {
  const auto& attrs = context.attrs<ops::ConvAttrs>();
  const auto epilogue = attrs.placed_epilogue();
  DepthwiseConv conv = DepthwiseConv::Prepare(
      context, {attrs.filter_layout, geometry, epilogue});
  Kernel kernel = {.cost_ns = conv.cost_ns,
                   .splits = true,
                   .in_place = ResidualMask(epilogue)};
  kernel.run = conv;
  return kernel;
}

}  // namespace sluice
