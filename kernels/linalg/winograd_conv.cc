#include <algorithm>
#include <atomic>
#include <utility>

#include "kernels/linalg/conv.h"
#include "kernels/linalg/weight_memory.h"
#include "kernels/simd/winograd.h"

namespace sluice {
namespace {

using simd::kWinogradPlanes;

constexpr int64_t kTaps = 9;
// Tiles that go through the three steps together, while they are in the cache.
constexpr int64_t kChunkTiles = 54;
// Keeps the planes from falling into the same cache sets.
constexpr int64_t kPlaneGap = 16;
constexpr double kTransformNsPerChannel = 5;

simd::WinogradTiles TilesOf(const ops::WindowGeometry& geometry) {
  return {geometry.window[1], geometry.window[2]};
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
      RETURN_IF_ERROR(TryParallelFor(context, chunks, CostNs(size), convolve));
    }
    return finite ? absl::OkStatus() : direct(context);
  }

  absl::Status Convolve(const KernelContext& context, int64_t first,
                        int64_t size, bool split,
                        std::atomic<bool>& finite) const {
    const int64_t inputs = direct.geometry.in_channels;
    const int64_t outputs = direct.geometry.out_channels;
    const simd::WinogradTiles tiles = TilesOf(direct.geometry);
    const int64_t in_stride = size * inputs + kPlaneGap;
    const int64_t out_stride = size * outputs + kPlaneGap;
    ASSIGN_OR_RETURN(
        Tensor scratch,
        context.Temporary(DType::kFloat32,
                          {kWinogradPlanes, in_stride + out_stride}));
    float* patches = scratch.mutable_data<float>();
    float* products = patches + kWinogradPlanes * in_stride;
    const auto for_each = [&](int64_t items, double item_ns, auto step) {
      const auto steps = [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) step(i);
      };
      split ? context.ParallelFor(items, item_ns, steps) : steps(0, items);
    };

    for_each(size, TransformNs(inputs), [&](int64_t i) {
      simd::WinogradInput(tiles, first + i, context.input(0).data<float>(),
                          inputs, patches + i * inputs, in_stride);
    });
    for_each(kWinogradPlanes, ProductNs(size, inputs, outputs), [&](int64_t i) {
      simd::Gemm({.a = patches + i * in_stride,
                  .rows = simd::RowLayout::Matrix(inputs, inputs),
                  .packed_b = filter.data<float>() + i * filter.dim(1),
                  .columns = outputs,
                  .c = products + i * out_stride,
                  .c_stride = outputs},
                 {0, size, 0, outputs});
    });
    const simd::Epilogue epilogue = BindEpilogue(direct.epilogue, context);
    for_each(size, TransformNs(outputs), [&](int64_t i) {
      if (!simd::WinogradOutput(tiles, first + i, products + i * outputs,
                                out_stride, outputs, epilogue,
                                context.output().mutable_data<float>())) {
        finite = false;
      }
    });
    return absl::OkStatus();
  }

  static double TransformNs(int64_t channels) {
    return kTransformNsPerChannel * static_cast<double>(channels);
  }

  double CostNs(int64_t tiles) const {
    const int64_t inputs = direct.geometry.in_channels;
    const int64_t outputs = direct.geometry.out_channels;
    return kWinogradPlanes * ProductNs(tiles, inputs, outputs) +
           TransformNs(tiles * (inputs + outputs));
  }

  // For inputs that hold infinities or NaNs.
  DirectConv direct;
  Tensor filter;  // [plane, packed matrix]
  int64_t count;  // of tiles
};

absl::StatusOr<Tensor> TransformFilter(const Tensor& filter, WeightSet set) {
  // Each tap becomes a matrix of its own.
  set.count = kTaps;
  set.stride = set.layout.tap_stride;
  set.layout.taps = 1;
  const int64_t size = set.PackedSize();
  ASSIGN_OR_RETURN(Tensor planes,
                   AllocateWeights(DType::kFloat32, {kWinogradPlanes, size}));
  PackWeightSet(filter.data<float>(), set, size, planes.mutable_data<float>());
  simd::WinogradFilter(planes.mutable_data<float>(), size);
  return planes;
}

}  // namespace

// The batch plays no part, so that an image gives the same bits in any batch.
bool SuitsWinograd(const PrepareContext& context,
                   const ops::WindowGeometry& geometry) {
  const auto plain = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const simd::WinogradTiles tiles = TilesOf(geometry);
  if (context.value(1) == nullptr || geometry.spatial_rank != 2 ||
      geometry.groups != 1 || !plain(tiles.y) || !plain(tiles.x)) {
    return false;
  }
  // Few channels leave too little product to pay for the transforms.
  constexpr int64_t kMinChannels = 12;
  // The filter grows fourfold, and enough tiles must use it to pay for reading
  // and keeping it: 256 x 256 channels need a 14 x 14 image.
  constexpr int64_t kMinTiles = 8;
  constexpr int64_t kChannelPairsPerTile = 256 * 256 / 16;
  const int64_t count = tiles.down() * tiles.across();
  return std::min(geometry.in_channels, geometry.out_channels) >=
             kMinChannels &&
         count >= kMinTiles &&
         geometry.in_channels * geometry.out_channels <=
             count * kChannelPairsPerTile &&
         // Tiles are at least half full.
         tiles.y.output * tiles.x.output >= 8 * count;
}

absl::StatusOr<Kernel> PrepareWinograd(const PrepareContext& context,
                                       const ops::WindowGeometry& geometry) {
  const WeightSet set = FilterMatrices(context.attrs(), geometry);
  const Tensor* filter = context.value(1);
  ASSIGN_OR_RETURN(
      Tensor planes,
      context.Packed({filter}, absl::StrCat("winograd", set.layout.tap_stride),
                     [&] { return TransformFilter(*filter, set); }));
  ASSIGN_OR_RETURN(Patches patches, Patches::Of(geometry, /*merge_taps=*/true));
  const simd::WinogradTiles tiles = TilesOf(geometry);
  WinogradConv conv = {
      .direct = {geometry, std::move(patches), PackedWeights(set),
                 ops::EpilogueAttrs::From(context.attrs())},
      .filter = std::move(planes),
      .count = geometry.batch * tiles.down() * tiles.across()};
  // Not in place: falling back on `direct` reads the residual again.
  Kernel kernel = {.cost_ns = conv.CostNs(conv.count), .splits = true};
  kernel.run = std::move(conv);
  return kernel;
}

}  // namespace sluice
