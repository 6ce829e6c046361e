// Each tap of the filter adds a product of consecutive image pixels to evenly
// spaced pixels of the result. Threads own rows of the result, so no two write
// the same element and no zeros are multiplied.

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "kernels/conv/patches.h"
#include "kernels/linalg/eigen_product.h"

namespace sluice {
namespace {

// Long rows, as in one dimension, are divided among threads too.
constexpr int64_t kSegmentPixels = 768;

struct ConvTranspose {
  // Pixels of the image, and the first of the result's that they add to.
  struct Run {
    int64_t tap;
    int64_t from;
    int64_t to;
    int64_t count;
  };

  absl::Status operator()(const KernelContext& context) const {
    Tensor scratch;
    const float* weights = nullptr;
    if (add == nullptr) {
      ASSIGN_OR_RETURN(weights, packed->Get(context, scratch));
    }
    const auto& [z, y, x] = geometry.window;
    const int64_t segments = CeilDiv(x.input, kSegmentPixels);
    const int64_t count = geometry.batch * z.input * y.input * segments;
    context.ParallelFor(count, cost_ns / static_cast<double>(count),
                        [&](int64_t begin, int64_t end) {
                          for (int64_t i = begin; i < end; ++i) {
                            Segment(context, weights, i / segments,
                                    i % segments * kSegmentPixels);
                          }
                        });
    return absl::OkStatus();
  }

  void Segment(const KernelContext& context, const float* weights, int64_t row,
               int64_t left) const {
    const auto& [z, y, x] = geometry.window;
    const int64_t right = std::min(left + kSegmentPixels, x.input);
    Tensor& result = context.output();
    const int64_t pixel = geometry.in_channels * DTypeSize(result.dtype());
    std::memset(result.mutable_data<char>() + (row * x.input + left) * pixel, 0,
                (right - left) * pixel);
    if (geometry.out_channels == 0) return;
    const int64_t image = row / y.input / z.input;
    const int64_t at_z = row / y.input % z.input;
    const int64_t at_y = row % y.input;
    for (int64_t line = 0; line < z.taps * y.taps; ++line) {
      const auto from_z = z.OutputsWithin(line / y.taps, at_z, at_z + 1);
      const auto from_y = y.OutputsWithin(line % y.taps, at_y, at_y + 1);
      if (from_z.size() == 0 || from_y.size() == 0) continue;
      const int64_t from_row =
          (image * z.output + from_z.begin) * y.output + from_y.begin;
      for (int64_t tap = 0; tap < x.taps; ++tap) {
        const auto from_x = x.OutputsWithin(tap, left, right);
        if (from_x.size() == 0) continue;
        AddRun(context, weights,
               {.tap = line * x.taps + tap,
                .from = from_row * x.output + from_x.begin,
                .to = row * x.input + x.Start(from_x.begin) + tap * x.dilation,
                .count = from_x.size()});
      }
    }
  }

  void AddRun(const KernelContext& context, const float* weights,
              const Run& run) const {
    const simd::WeightLayout& layout = taps.layout;
    const int64_t c_stride = geometry.window[2].stride * geometry.in_channels;
    if (depthwise) {
      const int64_t channels = geometry.in_channels;
      const float* a = context.input(0).data<float>() + run.from * channels;
      const float* b = weights + run.tap * packed->size();
      float* c = context.output().mutable_data<float>() + run.to * channels;
      for (int64_t i = 0; i < run.count; ++i) {
        for (int64_t j = 0; j < channels; ++j) {
          c[i * c_stride + j] += a[i * channels + j] * b[j];
        }
      }
      return;
    }
    for (int64_t group = 0; group < geometry.groups; ++group) {
      const int64_t a = run.from * geometry.out_channels + group * layout.depth;
      const int64_t c = run.to * geometry.in_channels + group * layout.columns;
      if (add != nullptr) {
        add({.rows = run.count,
             .depth = layout.depth,
             .columns = layout.columns,
             .a = {context.input(0).data(), a, geometry.out_channels},
             .b = {context.input(1).data(),
                   run.tap * taps.outer_stride + group * taps.stride,
                   layout.depth_stride, layout.column_stride},
             .c = context.output().mutable_data(),
             .c_offset = c,
             .c_stride = c_stride});
        continue;
      }
      float* sums = context.output().mutable_data<float>() + c;
      simd::Gemm(
          {.a = context.input(0).data<float>() + a,
           .rows = simd::RowLayout::Matrix(layout.depth, geometry.out_channels),
           .packed_b =
               weights + (run.tap * geometry.groups + group) * packed->size(),
           .columns = layout.columns,
           .c = sums,
           .c_stride = c_stride,
           .epilogue = {.residual = sums}},
          {0, run.count, 0, layout.columns});
    }
  }

  // That of the Conv whose gradient this is: its output is our image.
  ops::WindowGeometry geometry;
  WeightSet taps;
  std::optional<PackedWeights> packed;
  AddProduct add;  // Null for float32.
  bool depthwise;
  double cost_ns;
};

// The transposed matrix of each tap and, within a tap, of each group.
WeightSet TapMatrices(const WeightSet& filter) {
  const simd::WeightLayout& layout = filter.layout;
  return {.layout = {.depth = layout.columns,
                     .columns = layout.depth,
                     .depth_stride = layout.column_stride,
                     .column_stride = layout.depth_stride},
          .count = layout.taps * filter.count,
          .stride = filter.stride,
          .inner = filter.count,
          .outer_stride = layout.tap_stride};
}

// One row of all the channels for each tap, which packing leaves dense.
WeightSet TapRows(const WeightSet& filter) {
  return {.layout = {.depth = 1,
                     .columns = filter.count,
                     .column_stride = filter.stride},
          .count = filter.layout.taps,
          .stride = filter.layout.tap_stride};
}

absl::StatusOr<Kernel> PrepareConvTranspose(const PrepareContext& context) {
  const auto& attrs = context.attrs<ops::ConvTransposeAttrs>();
  const DType dtype = context.output().dtype;
  const AddProduct add = FindAddProduct(dtype);
  if (dtype != DType::kFloat32 && add == nullptr) {
    return context.UnsupportedDType(dtype);
  }
  if (context.output().size() == 0) return EmptyKernel();
  ASSIGN_OR_RETURN(const ops::WindowGeometry geometry,
                   ops::ConvTransposeGeometry(
                       attrs, context.input(0), context.input(1),
                       context.num_inputs() > 2 ? &context.input(2) : nullptr));
  const WeightSet filter = FilterMatrices(attrs.filter_layout, geometry);
  const bool depthwise =
      add == nullptr && filter.layout.depth == 1 && filter.layout.columns == 1;
  const WeightSet taps = depthwise ? TapRows(filter) : TapMatrices(filter);
  std::optional<PackedWeights> packed;
  if (add == nullptr) packed.emplace(context, taps);
  const int64_t pixels =
      context.input(0).size() / std::max<int64_t>(geometry.out_channels, 1);
  const double cost_ns =
      static_cast<double>(taps.count) *
          ProductNs(pixels, taps.layout.depth, taps.layout.columns) +
      static_cast<double>(context.output().size()) / 8;
  return Kernel{
      .run = ConvTranspose{geometry, taps, packed, add, depthwise, cost_ns},
      .cost_ns = cost_ns,
      .splits = true};
}

}  // namespace

void AddConvTransposeKernels(KernelRegistry& registry) {
  registry.Add(ops::kConvTranspose, PrepareConvTranspose);
}

}  // namespace sluice
