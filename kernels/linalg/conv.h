// The ways to compute a float32 Conv; conv.cc chooses among them.

#ifndef KERNELS_LINALG_CONV_H_
#define KERNELS_LINALG_CONV_H_

#include "graph/ops/window.h"
#include "kernels/kernel.h"
#include "kernels/linalg/patches.h"
#include "kernels/linalg/products.h"

namespace sluice {

// One matrix product for each group. It suits every Conv.
struct DirectConv {
  absl::Status operator()(const KernelContext& context) const;

  ops::WindowGeometry geometry;
  Patches patches;
  PackedWeights filter;
  ops::EpilogueAttrs epilogue;
};

bool SuitsDepthwise(const ops::WindowGeometry& geometry);
absl::StatusOr<Kernel> PrepareDepthwise(const PrepareContext& context,
                                        const ops::WindowGeometry& geometry);

bool SuitsWinograd(const ops::WindowGeometry& geometry);
// The filter must be constant.
absl::StatusOr<Kernel> PrepareWinograd(const PrepareContext& context,
                                       const ops::WindowGeometry& geometry);

}  // namespace sluice

#endif  // KERNELS_LINALG_CONV_H_
