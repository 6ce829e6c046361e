#include <algorithm>
#include <atomic>
#include <utility>

#include "kernels/conv/conv.h"
#include "kernels/huge_pages.h"
#include "kernels/simd/winograd.h"

namespace sluice {
namespace {

// Tiles that go through the three steps together, while they are in the cache.
constexpr int64_t kChunkTiles = 54;
// Keeps the planes from falling into the same cache sets.
constexpr int64_t kPlaneGap = 16;
constexpr double kTransformNsPerFloat = 0.14;

double TransformNs(int64_t floats) {
  return kTransformNsPerFloat * static_cast<double>(floats);
}

double TilesNs(const ops::WindowGeometry& geometry,
               const simd::WinogradTiles& tiles, int64_t count) {
  const int64_t inputs = tiles.stacked() * geometry.in_channels;
  const int64_t outputs = geometry.out_channels;
  constexpr int64_t kCallAsChannels = 16;
  return static_cast<double>(tiles.planes()) *
         (ProductNs(count, inputs, outputs) +
          static_cast<double>(count) *
              TransformNs(inputs + outputs + kCallAsChannels));
}

struct WinogradConv {
  absl::Status operator()(const KernelContext& context) const {
    const int64_t threads = context.host().threads();
    std::atomic<bool> finite = true;
    if (count < threads * kChunkTiles / 2) {
      // With few tiles, threads share the planes and so the large filter.
      RETURN_IF_ERROR(Convolve(context, 0, count, /*split=*/true, finite));
    } else {
      const int64_t chunks = CeilDiv(count, kChunkTiles * threads) * threads;
      const int64_t size = CeilDiv(count, chunks);
      const auto convolve = [&](int64_t begin, int64_t end) {
        for (int64_t tile = begin * size; tile < std::min(end * size, count);
             tile += size) {
          RETURN_IF_ERROR(Convolve(context, tile, std::min(size, count - tile),
                                   /*split=*/false, finite));
        }
        return absl::OkStatus();
      };
      RETURN_IF_ERROR(context.ParallelFor(
          chunks, TilesNs(direct.geometry, tiles, size), convolve));
    }
    return finite ? absl::OkStatus() : direct(context);
  }

  absl::Status Convolve(const KernelContext& context, int64_t first,
                        int64_t size, bool split,
                        std::atomic<bool>& finite) const {
    const int64_t channels = direct.geometry.in_channels;
    const int64_t inputs = tiles.stacked() * channels;
    const int64_t outputs = direct.geometry.out_channels;
    const int64_t planes = tiles.planes();
    const int64_t in_stride = size * inputs + kPlaneGap;
    const int64_t out_stride = size * outputs + kPlaneGap;
    ASSIGN_OR_RETURN(
        Tensor scratch,
        context.Temporary(DType::kFloat32, {planes, in_stride + out_stride}));
    const Tensor& filter = context.form<TensorForm>(planes_of_filter).tensor;
    float* patches = scratch.mutable_data<float>();
    float* products = patches + planes * in_stride;
    const auto for_each = [&](int64_t items, double item_ns, auto step) {
      const auto steps = [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) step(i);
      };
      split ? context.ParallelFor(items, item_ns, steps) : steps(0, items);
    };

    for_each(size, TransformNs(planes * inputs), [&](int64_t i) {
      simd::WinogradInput(tiles, first + i, context.input(0).data<float>(),
                          {patches + i * inputs, in_stride, channels});
    });
    for_each(planes, ProductNs(size, inputs, outputs), [&](int64_t i) {
      simd::Gemm({.a = patches + i * in_stride,
                  .rows = simd::RowLayout::Matrix(inputs, inputs),
                  .packed_b = filter.data<float>() + i * filter.dim(1),
                  .columns = outputs,
                  .c = products + i * out_stride,
                  .c_stride = outputs},
                 {0, size, 0, outputs});
    });
    const simd::Epilogue epilogue = BindEpilogue(direct.epilogue, context);
    for_each(size, TransformNs(planes * outputs), [&](int64_t i) {
      if (!simd::WinogradOutput(
              tiles, first + i, {products + i * outputs, out_stride, outputs},
              epilogue, context.output().mutable_data<float>())) {
        finite = false;
      }
    });
    return absl::OkStatus();
  }

  // For inputs that hold infinities or NaNs.
  DirectConv direct;
  simd::WinogradTiles tiles;
  PackedInput planes_of_filter;  // [plane, packed matrix]
  int64_t count;                 // of tiles
};

absl::StatusOr<Weight::FormPtr> TransformFilter(
    Weight& weight, WeightSet set, const simd::WinogradTiles& tiles) {
  ASSIGN_OR_RETURN(const Tensor filter, weight.Read());
  // Each tap that is transformed becomes a matrix of its own.
  set.count = set.layout.taps / tiles.stacked();
  set.stride = set.layout.tap_stride;
  set.layout.taps = tiles.stacked();
  set.layout.tap_stride *= set.count;
  const int64_t size = set.PackedSize();
  ASSIGN_OR_RETURN(Tensor planes, AllocateInHugePages(DType::kFloat32,
                                                      {tiles.planes(), size}));
  PackWeightSet(filter.data<float>(), set, size, planes.mutable_data<float>());
  simd::WinogradFilter(tiles, {planes.mutable_data<float>(), size, size});
  return std::make_shared<TensorForm>(std::move(planes));
}

}  // namespace

// The batch plays no part, so that an image gives the same bits in any batch.
std::optional<simd::WinogradTiles> ChooseWinograd(
    const ops::WindowGeometry& geometry) {
  const auto& [z, y, x] = geometry.window;
  const int64_t inputs = geometry.in_channels;
  const int64_t outputs = geometry.out_channels;
  // Narrow results have a direct kernel that is better than its estimate.
  constexpr int64_t kMinOutputs = 9;
  if (geometry.spatial_rank > 2 || geometry.groups != 1 ||
      outputs < kMinOutputs) {
    return std::nullopt;
  }
  // The filter grows up to fourfold beside its original, and enough tiles must
  // use it to pay for reading and keeping it: 3 x 3 x 256 x 256 needs a 14 x 14
  // image. On 7 x 7, ResNet-50 would gain 2% of speed for 23% more memory.
  constexpr int64_t kMinTiles = 8;
  constexpr int64_t kChannelPairsPerTile = 256 * 256 / 16;
  constexpr double kMinGain = 1.2;
  const double direct_ns =
      ProductNs(y.output * x.output, geometry.taps() * inputs, outputs);
  // The image's size plays no part in this, so a filter has only one such form.
  simd::WinogradTiles tiles = {y, x};
  tiles.across_only = !tiles.supported();
  if (!tiles.supported()) return std::nullopt;
  const int64_t count = tiles.down() * tiles.across();
  if (count < kMinTiles || inputs * outputs / kChannelPairsPerTile > count ||
      kMinGain * TilesNs(geometry, tiles, count) >= direct_ns) {
    return std::nullopt;
  }
  return tiles;
}

absl::StatusOr<Kernel> PrepareWinograd(const PrepareContext& context,
                                       const ops::WindowGeometry& geometry,
                                       const simd::WinogradTiles& tiles) {
  const auto& attrs = context.attrs<ops::ConvAttrs>();
  const WeightSet set = FilterMatrices(attrs.filter_layout, geometry);
  const PackedInput planes = context.Pack(
      1, "winograd", {set.layout.tap_stride, tiles.planes(), tiles.stacked()},
      [=](Weight& weight) { return TransformFilter(weight, set, tiles); });
  ASSIGN_OR_RETURN(Patches patches, Patches::Of(geometry, /*merge_taps=*/true));
  WinogradConv conv = {
      .direct = {geometry, std::move(patches), PackedWeights(context, set),
                 attrs.placed_epilogue()},
      .tiles = tiles,
      .planes_of_filter = planes,
      .count = geometry.batch * tiles.down() * tiles.across()};
  // Not in place: falling back on `direct` reads the residual again.
  Kernel kernel = {.cost_ns = TilesNs(geometry, tiles, conv.count),
                   .splits = true};
  kernel.run = std::move(conv);
  return kernel;
}

}  // namespace sluice
