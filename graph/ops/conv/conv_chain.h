// Convs in a row as one node, so that the images between them are never whole.

#ifndef GRAPH_OPS_CONV_CONV_CHAIN_H_
#define GRAPH_OPS_CONV_CONV_CHAIN_H_

#include <optional>

#include "absl/status/statusor.h"
#include "graph/op.h"
#include "graph/ops/conv/window.h"
#include "graph/ops/linalg/epilogue.h"

namespace sluice::ops {

// (image, the other inputs of each Conv in turn) -> the last Conv's result.
// The image is float32, of known shape and with two spatial dimensions.
// Attrs: those of each Conv, see AddLinkAttrs. Only the last has a residual.
extern const Op kConvChain;

// A chain has these in this order, but may lack the first or the last.
enum class LinkRole {
  kExpand,     // one group
  kDepthwise,  // one output for each channel
  kProject,    // one group, and each pixel on its own
};
bool FitsRole(const WindowGeometry& geometry, LinkRole role);

void AddLinkAttrs(LinkRole role, const Attrs& conv, Attrs& chain);

// One Conv of a chain. Inputs are numbered as the chain's.
struct ConvLink {
  int filter_input() const { return epilogue.first_input - 1; }

  Attrs attrs;
  WindowGeometry geometry;
  EpilogueAttrs epilogue;
};

struct ConvChain {
  static absl::StatusOr<ConvChain> Of(
      const Attrs& attrs, absl::Span<const TensorInfo* const> inputs);

  const ConvLink& last() const { return project ? *project : depthwise; }

  std::optional<ConvLink> expand;
  ConvLink depthwise;
  std::optional<ConvLink> project;
};

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONV_CONV_CHAIN_H_
