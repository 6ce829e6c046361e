// The ways to compute a float32 Conv; conv.cc chooses among them.

#ifndef KERNELS_CONV_CONV_H_
#define KERNELS_CONV_CONV_H_

#include <optional>

#include "graph/ops/conv/conv_chain.h"
#include "graph/ops/conv/window.h"
#include "kernels/conv/patches.h"
#include "kernels/kernel.h"
#include "kernels/linalg/products.h"
#include "kernels/simd/depthwise.h"
#include "kernels/simd/winograd.h"

namespace sluice {

// One matrix product for each group. It suits every Conv.
struct DirectConv {
  absl::Status operator()(const KernelContext& context) const;
  absl::Status ConvolveInBands(const KernelContext& context,
                               const float* weights, int64_t band) const;

  ops::WindowGeometry geometry;
  Patches patches;
  PackedWeights filter;
  ops::PlacedEpilogue epilogue;
};

// One group for each input channel, or for a few.
struct DepthwiseConv {
  static DepthwiseConv Prepare(const PrepareContext& context,
                               const ops::ConvLink& link);

  // The operands of one run, which last as long as `scratch` does.
  absl::StatusOr<simd::DepthwiseArgs> Bind(const KernelContext& context,
                                           Tensor& scratch) const;
  absl::Status operator()(const KernelContext& context) const;

  ops::WindowGeometry geometry;
  ops::PlacedEpilogue epilogue;
  int filter_input = 1;
  simd::WeightLayout layout;
  std::optional<PackedInput> constant_filter;
  double cost_ns = 0;
};

bool SuitsDepthwise(const ops::WindowGeometry& geometry);
absl::StatusOr<Kernel> PrepareDepthwise(const PrepareContext& context,
                                        const ops::WindowGeometry& geometry);

bool SuitsDilated(const ops::WindowGeometry& geometry);
absl::StatusOr<Kernel> PrepareDilated(const PrepareContext& context,
                                      const ops::WindowGeometry& geometry);

std::optional<simd::WinogradTiles> ChooseWinograd(
    const ops::WindowGeometry& geometry);
// The filter must be constant.
absl::StatusOr<Kernel> PrepareWinograd(const PrepareContext& context,
                                       const ops::WindowGeometry& geometry,
                                       const simd::WinogradTiles& tiles);

absl::StatusOr<Kernel> PrepareConvChain(const PrepareContext& context);

}  // namespace sluice

#endif  // KERNELS_CONV_CONV_H_
