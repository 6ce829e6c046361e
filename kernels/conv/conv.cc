#include "kernels/conv/conv.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/linalg/eigen_product.h"

namespace sluice {

absl::Status DirectConv::ConvolveInBands(const KernelContext& context,
                                         const float* weights,
                                         int64_t band) const {
  const int64_t columns = geometry.out_channels;
  const auto convolve = [&](int64_t begin, int64_t end) {
    simd::GemmArgs args = {.rows = patches.rows(),
                           .packed_b = weights,
                           .columns = columns,
                           .c = context.output().mutable_data<float>(),
                           .c_stride = columns,
                           .epilogue = BindEpilogue(epilogue, context)};
    Tensor padded;
    for (int64_t row = begin; row < end; row += band) {
      const int64_t stop = std::min(row + band, end);
      ASSIGN_OR_RETURN(args.rows.skipped,
                       patches.Band(context, 0, row, stop, padded));
      args.a = padded.data<float>();
      simd::Gemm(args, {row, stop, 0, columns});
    }
    return absl::OkStatus();
  };
  const double cost_ns = ProductNs(
      patches.count(), geometry.taps() * geometry.in_channels, columns);
  return context.ParallelFor(patches.count(),
                             cost_ns / static_cast<double>(patches.count()),
                             convolve, band);
}

absl::Status DirectConv::operator()(const KernelContext& context) const {
  Tensor padded;
  Tensor packed;
  ASSIGN_OR_RETURN(const float* weights, filter.Get(context, packed));
  if (const int64_t band = patches.BandWindows(sizeof(float));
      band > 0 && geometry.groups == 1) {
    return ConvolveInBands(context, weights, band);
  }
  ASSIGN_OR_RETURN(const void* image, patches.Image(context, 0, padded));
  const int64_t inputs = geometry.in_channels / geometry.groups;
  const int64_t outputs = geometry.out_channels / geometry.groups;
  const simd::Epilogue whole = BindEpilogue(epilogue, context);
  const auto product = [&](int64_t group) -> simd::GemmArgs {
    return {.a = static_cast<const float*>(image) + group * inputs,
            .rows = patches.rows(),
            .packed_b = weights + group * filter.size(),
            .columns = outputs,
            .c = context.output().mutable_data<float>() + group * outputs,
            .c_stride = geometry.out_channels,
            .epilogue = whole.At(group * outputs, group * outputs)};
  };
  if (geometry.groups == 1) {
    ParallelGemm(context, product(0), patches.count());
    return absl::OkStatus();
  }
  // Groups share cache lines, so threads divide the pixels instead, and all
  // groups take their turn at a band of pixels while it is in the cache.
  constexpr int64_t kBandPixels = 8 * simd::kGemmTileRows;
  const double cost_ns =
      static_cast<double>(geometry.groups) *
      ProductNs(patches.count(), geometry.taps() * inputs, outputs);
  ForEachBlock(
      context, {patches.count(), inputs, outputs, outputs, cost_ns},
      [&](const simd::GemmBlock& block) {
        ForEachBand(block, kBandPixels, [&](const simd::GemmBlock& band) {
          for (int64_t group = 0; group < geometry.groups; ++group) {
            simd::Gemm(product(group), band);
          }
        });
      });
  return absl::OkStatus();
}

namespace {

// Any dtype but float32, one pixel at a time.
struct GenericConv {
  absl::Status operator()(const KernelContext& context) const {
    Tensor padded;
    ASSIGN_OR_RETURN(const void* image, patches.Image(context, 0, padded));
    Tensor& output = context.output();
    std::memset(output.mutable_data(), 0, output.bytes());
    const simd::RowLayout rows = patches.rows();
    const simd::WeightLayout& layout = filter.layout;
    const auto convolve = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t group = i % filter.count;
        const int64_t start =
            patches.Offset(i / filter.count) + group * rows.depth;
        for (int64_t tap = 0; tap < rows.taps; ++tap) {
          add({.rows = 1,
               .depth = rows.depth,
               .columns = layout.columns,
               .a = {image, start + rows.tap_offsets[tap]},
               .b = {context.input(1).data(),
                     group * filter.stride + tap * layout.tap_stride,
                     layout.depth_stride, layout.column_stride},
               .c = output.mutable_data(),
               .c_offset = i * layout.columns});
        }
      }
    };
    context.ParallelFor(patches.count() * filter.count, GroupNs(), convolve);
    return absl::OkStatus();
  }

  double GroupNs() const {
    const simd::WeightLayout& layout = filter.layout;
    return kAddProductNs *
           static_cast<double>(layout.taps * layout.depth * layout.columns);
  }

  Patches patches;
  WeightSet filter;
  AddProduct add;
};

absl::StatusOr<Kernel> PrepareConv(const PrepareContext& context) {
  const auto& attrs = context.attrs<ops::ConvAttrs>();
  const DType dtype = context.output().dtype;
  const AddProduct add = FindAddProduct(dtype);
  if (dtype != DType::kFloat32 && add == nullptr) {
    return context.UnsupportedDType(dtype);
  }
  if (context.output().size() == 0) return EmptyKernel();
  ASSIGN_OR_RETURN(
      ops::WindowGeometry geometry,
      ops::ConvGeometry(attrs, context.input(0), context.input(1)));
  // The kernels are fastest along rows, which a single column may as well be.
  auto& [z, y, x] = geometry.window;
  if (x.input == 1 && x.output == 1 && x.taps == 1 && x.pad_before == 0) {
    std::swap(x, y);
  }
  if (add == nullptr && SuitsDepthwise(geometry)) {
    return PrepareDepthwise(context, geometry);
  }
  if (add == nullptr && SuitsDilated(geometry)) {
    return PrepareDilated(context, geometry);
  }
  if (add == nullptr && context.is_weight(1)) {
    if (const auto tiles = ChooseWinograd(geometry))
      return PrepareWinograd(context, geometry, *tiles);
  }

  ASSIGN_OR_RETURN(Patches patches,
                   Patches::Of(geometry, /*merge_taps=*/add == nullptr));
  const WeightSet set = FilterMatrices(attrs.filter_layout, geometry);
  const auto groups = static_cast<double>(set.count);
  const auto epilogue = attrs.placed_epilogue();
  Kernel kernel = {.splits = true, .in_place = ResidualMask(epilogue)};
  if (add != nullptr) {
    GenericConv conv = {std::move(patches), set, add};
    kernel.cost_ns =
        groups * static_cast<double>(conv.patches.count()) * conv.GroupNs();
    kernel.run = std::move(conv);
    return kernel;
  }
  kernel.cost_ns =
      groups * ProductNs(patches.count(), set.layout.taps * set.layout.depth,
                         set.layout.columns);
  kernel.run =
      DirectConv{geometry, std::move(patches), {context, set}, epilogue};
  return kernel;
}

}  // namespace

void AddConvKernels(KernelRegistry& registry) {
  registry.Add(ops::kConv, PrepareConv);
  registry.Add(ops::kConvChain, PrepareConvChain);
}

}  // namespace sluice
