#include "graph/ops/conv/conv_chain.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "graph/attrs_box.h"
#include "graph/base/status.h"

namespace sluice::ops {
namespace {

// Takes a chain's inputs link by link.
class LinkReader {
 public:
  explicit LinkReader(absl::Span<const TensorInfo* const> inputs)
      : inputs_(inputs), image_(*inputs[0]) {}

  const TensorInfo& image() const { return image_; }

  absl::StatusOr<ConvLink> Read(const ConvAttrs& attrs, LinkRole role) {
    ConvLink link = {.filter_layout = attrs.filter_layout,
                     .epilogue = {attrs.epilogue, next_ + 1}};
    const int end = link.epilogue.num_inputs();
    if (end > inputs_.size() ||
        (link.epilogue.residual && end < inputs_.size()))
      return Invalid("the inputs do not fit the links");

    std::vector<const TensorInfo*> inputs = {&image_};
    inputs.insert(inputs.end(), inputs_.begin() + next_, inputs_.begin() + end);
    TensorInfo result;
    RETURN_IF_ERROR(
        ApplyShapeRule(kConv, kConv(attrs).attrs, inputs, {&result, 1}));
    ASSIGN_OR_RETURN(link.geometry, ConvGeometry(attrs, image_, *inputs[1]));
    if (!FitsRole(link.geometry, role))
      return Invalid("a link is out of place");
    image_ = std::move(result);
    next_ = end;
    return link;
  }

 private:
  absl::Span<const TensorInfo* const> inputs_;
  TensorInfo image_;
  int next_ = 1;
};

absl::Status ConvChainRule(ShapeContext& c) {
  c.output() = TensorInfo::Unranked(DType::kFloat32);
  for (const TensorInfo* input : c.inputs()) {
    RETURN_IF_ERROR(ExpectDType(*input, DType::kFloat32, "a chain's input"));
    if (!input->has_shape()) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const ConvChain chain,
                   ConvChain::Of(c.attrs<ConvChainAttrs>(), c.inputs()));
  c.output() = chain.result;
  return absl::OkStatus();
}

}  // namespace

const OpWith<ConvChainAttrs> kConvChain =
    With<ConvChainAttrs>({.name = "ConvChain",
                          .min_inputs = 3,
                          .max_inputs = kVariadic,
                          .rule = ConvChainRule,
                          .traits = Op::kTotal | Op::kPacks});

bool FitsRole(const WindowGeometry& geometry, LinkRole role) {
  if (geometry.spatial_rank != 2) return false;
  if (role == LinkRole::kDepthwise) {
    return geometry.groups > 1 && geometry.groups == geometry.in_channels &&
           geometry.groups == geometry.out_channels;
  }
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad_before == 0 &&
           axis.pad_after == 0;
  };
  return geometry.groups == 1 &&
         (role == LinkRole::kExpand ||
          std::ranges::all_of(geometry.window, is_pointwise));
}

absl::StatusOr<ConvChain> ConvChain::Of(
    const ConvChainAttrs& attrs, absl::Span<const TensorInfo* const> inputs) {
  LinkReader links(inputs);
  ConvChain chain;
  if (attrs.expand) {
    ASSIGN_OR_RETURN(chain.expand,
                     links.Read(*attrs.expand, LinkRole::kExpand));
  }
  ASSIGN_OR_RETURN(chain.depthwise,
                   links.Read(attrs.depthwise, LinkRole::kDepthwise));
  if (attrs.project) {
    ASSIGN_OR_RETURN(chain.project,
                     links.Read(*attrs.project, LinkRole::kProject));
  }
  chain.result = links.image();
  return chain;
}

}  // namespace sluice::ops
