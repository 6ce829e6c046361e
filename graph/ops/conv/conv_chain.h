// Convs in a row as one node, so that the images between them are never whole.

#ifndef GRAPH_OPS_CONV_CONV_CHAIN_H_
#define GRAPH_OPS_CONV_CONV_CHAIN_H_

#include <optional>

#include "absl/status/statusor.h"
#include "graph/op.h"
#include "graph/ops/conv/conv.h"

namespace sluice::ops {

// (image, the other inputs of each Conv in turn) -> the last Conv's result.
// The image is float32 with two spatial dimensions, and no image is empty.
// Only the last Conv has a residual.
struct ConvChainAttrs {
  std::optional<ConvAttrs> expand;
  ConvAttrs depthwise;
  std::optional<ConvAttrs> project;
};
extern const OpWith<ConvChainAttrs> kConvChain;

// What the Conv in each of those places must be.
enum class LinkRole {
  kExpand,     // one group
  kDepthwise,  // one output for each channel
  kProject,    // one group, and each pixel on its own
};
bool FitsRole(const WindowGeometry& geometry, LinkRole role);

// One Conv of a chain. Inputs are numbered as the chain's.
struct ConvLink {
  int filter_input() const { return epilogue.first_input - 1; }

  FilterLayout filter_layout = FilterLayout::kSpatialInOut;
  WindowGeometry geometry;
  PlacedEpilogue epilogue;
};

struct ConvChain {
  static absl::StatusOr<ConvChain> Of(
      const ConvChainAttrs& attrs, absl::Span<const TensorInfo* const> inputs);

  const ConvLink& last() const { return project ? *project : depthwise; }

  std::optional<ConvLink> expand;
  ConvLink depthwise;
  std::optional<ConvLink> project;
  TensorInfo result;
};

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONV_CONV_CHAIN_H_
