// Joins a depthwise Conv with the Convs around it where their images would not
// fit the second-level cache. Results do not change.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "graph/ops/conv/conv.h"
#include "graph/ops/conv/conv_chain.h"
#include "graph/passes/rewriter.h"

namespace sluice {
namespace {

using ops::LinkRole;

// In one image. Smaller ones have rows too short for a product's tiles.
constexpr int64_t kLeastElements = 1 << 17;
// A deeper product hides the time that its result takes to reach memory.
constexpr int64_t kDeepestExpansion = 64;

// The geometry of `conv`, if it can play `role`.
std::optional<ops::WindowGeometry> LinkGeometry(const Rewriter& r,
                                                const Node* conv,
                                                LinkRole role) {
  if (conv == nullptr || conv->outputs[0].dtype != DType::kFloat32 ||
      !conv->outputs[0].is_sized() || !r.info(conv->inputs[0]).is_sized() ||
      !r.info(conv->inputs[1]).is_static() ||
      r.info(conv->inputs[0]).dim(-1) < 0) {
    return std::nullopt;
  }
  const auto geometry =
      ops::ConvGeometry(conv->attrs.As<ops::ConvAttrs>(),
                        r.info(conv->inputs[0]), r.info(conv->inputs[1]));
  if (!geometry.ok() || !ops::FitsRole(*geometry, role)) return std::nullopt;
  return *geometry;
}

// Whether `image` comes from a Conv and need exist only a few rows at a time.
bool CanStream(const Rewriter& r, Output image) {
  const Node* conv = r.MatchPrivate(image, ops::kConv);
  // Where the size varies, the kernel takes a small image as one band.
  const Dim size = ProductOf(DimsView(r.info(image).dims).subspan(1));
  return conv != nullptr &&
         !conv->attrs.As<ops::ConvAttrs>().epilogue.residual &&
         (!size.is_number() || size.number() >= kLeastElements);
}

struct Link {
  LinkRole role;
  NodeId node;
};

std::vector<Link> LinksAround(const Rewriter& r, NodeId id) {
  std::vector<Link> links;
  const Output result = {id, 0};
  const Node* depthwise = r.Match(result, ops::kConv);
  if (!LinkGeometry(r, depthwise, LinkRole::kDepthwise)) return links;

  const Output source = depthwise->inputs[0];
  const auto expand =
      LinkGeometry(r, r.Match(source, ops::kConv), LinkRole::kExpand);
  if (expand && expand->taps() * expand->in_channels <= kDeepestExpansion &&
      CanStream(r, source)) {
    links.push_back({LinkRole::kExpand, source.node});
  }
  links.push_back({LinkRole::kDepthwise, id});
  if (CanStream(r, result)) {
    const Rewriter::Use use = r.Uses(result)[0];
    if (use.input == 0 && LinkGeometry(r, r.Match({use.node, 0}, ops::kConv),
                                       LinkRole::kProject)) {
      links.push_back({LinkRole::kProject, use.node});
    }
  }
  return links;
}

}  // namespace

void FuseConvChains(Rewriter& r) {
  for (const NodeId id : r.order()) {
    const std::vector<Link> links = LinksAround(r, id);
    const auto is_filled = [&](const Link& link) {
      const Node& conv = r.node(link.node);
      return IsPositive(r.info(conv.inputs[0]).count()) &&
             IsPositive(conv.outputs[0].count());
    };
    if (links.size() < 2 || !std::ranges::all_of(links, is_filled)) continue;
    Edges inputs = {r.node(links.front().node).inputs[0]};
    ops::ConvChainAttrs attrs;
    for (const Link& link : links) {
      const Node& conv = r.node(link.node);
      inputs.insert(inputs.end(), conv.inputs.begin() + 1, conv.inputs.end());
      const auto& own = conv.attrs.As<ops::ConvAttrs>();
      if (link.role == LinkRole::kExpand) attrs.expand = own;
      if (link.role == LinkRole::kDepthwise) attrs.depthwise = own;
      if (link.role == LinkRole::kProject) attrs.project = own;
    }
    r.Replace({links.back().node, 0},
              r.Add(ops::kConvChain(std::move(attrs)), inputs, id));
  }
}

}  // namespace sluice
