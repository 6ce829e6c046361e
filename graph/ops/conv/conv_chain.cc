#include "graph/ops/conv/conv_chain.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/strip.h"
#include "graph/base/status.h"
#include "graph/ops/linalg/matmul.h"

namespace sluice::ops {
namespace {

// The name of an attr that says the link is there, and the prefix of its own.
const char* KeyOf(LinkRole role) {
  constexpr const char* kKeys[] = {"expand/", "depthwise/", "project/"};
  return kKeys[static_cast<int>(role)];
}

Attr Renamed(const Attr& attr, absl::string_view name) {
  return std::visit([&](const auto& value) { return Attr(name, value); },
                    attr.value());
}

// Takes a chain's inputs link by link.
class LinkReader {
 public:
  LinkReader(const Attrs& attrs, absl::Span<const TensorInfo* const> inputs)
      : attrs_(attrs), inputs_(inputs), image_(*inputs[0]) {}

  absl::StatusOr<ConvLink> Read(LinkRole role) {
    ConvLink link;
    for (const Attr& attr : attrs_.all()) {
      absl::string_view name = attr.name();
      if (absl::ConsumePrefix(&name, KeyOf(role)) && !name.empty())
        link.attrs.Set(Renamed(attr, name));
    }
    link.epilogue = EpilogueAttrs::From(kConv, link.attrs);
    link.epilogue.first_input = next_ + 1;
    const int end = link.epilogue.num_inputs();
    if (end > inputs_.size() ||
        (link.epilogue.residual && end < inputs_.size()))
      return Invalid("the inputs do not fit the links");

    std::vector<const TensorInfo*> inputs = {&image_};
    inputs.insert(inputs.end(), inputs_.begin() + next_, inputs_.begin() + end);
    TensorInfo result;
    RETURN_IF_ERROR(ApplyShapeRule(kConv, link.attrs, inputs, {&result, 1}));
    ASSIGN_OR_RETURN(link.geometry,
                     ConvGeometry(link.attrs, image_, *inputs[1]));
    if (!FitsRole(link.geometry, role))
      return Invalid("a link is out of place");
    image_ = std::move(result);
    next_ = end;
    return link;
  }

 private:
  const Attrs& attrs_;
  absl::Span<const TensorInfo* const> inputs_;
  TensorInfo image_;
  int next_ = 1;
};

absl::Status ConvChainRule(ShapeContext& c) {
  c.output() = TensorInfo::Unranked(DType::kFloat32);
  for (const TensorInfo* input : c.inputs()) {
    RETURN_IF_ERROR(ExpectDType(*input, DType::kFloat32, "a chain's input"));
    if (!input->is_static()) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const ConvChain chain, ConvChain::Of(c.attrs(), c.inputs()));
  c.output() = chain.last().geometry.Output(DType::kFloat32);
  return absl::OkStatus();
}

}  // namespace

const Op kConvChain{.name = "ConvChain",
                    .min_inputs = 3,
                    .max_inputs = kVariadic,
                    .rule = ConvChainRule,
                    .traits = Op::kTotal};

bool FitsRole(const WindowGeometry& geometry, LinkRole role) {
  if (geometry.spatial_rank != 2 ||
      geometry.Input(DType::kFloat32).size() <= 0 ||
      geometry.Output(DType::kFloat32).size() <= 0) {
    return false;
  }
  if (role == LinkRole::kDepthwise) {
    return geometry.groups > 1 && geometry.groups == geometry.in_channels &&
           geometry.groups == geometry.out_channels;
  }
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
  };
  return geometry.groups == 1 &&
         (role == LinkRole::kExpand ||
          std::ranges::all_of(geometry.window, is_pointwise));
}

void AddLinkAttrs(LinkRole role, const Attrs& conv, Attrs& chain) {
  chain.Set({KeyOf(role), true});
  for (const Attr& attr : conv.all()) {
    chain.Set(Renamed(attr, KeyOf(role) + attr.name()));
  }
}

absl::StatusOr<ConvChain> ConvChain::Of(
    const Attrs& attrs, absl::Span<const TensorInfo* const> inputs) {
  LinkReader links(attrs, inputs);
  ConvChain chain;
  if (attrs.Has(KeyOf(LinkRole::kExpand))) {
    ASSIGN_OR_RETURN(chain.expand, links.Read(LinkRole::kExpand));
  }
  ASSIGN_OR_RETURN(chain.depthwise, links.Read(LinkRole::kDepthwise));
  if (attrs.Has(KeyOf(LinkRole::kProject))) {
    ASSIGN_OR_RETURN(chain.project, links.Read(LinkRole::kProject));
  }
  return chain;
}

}  // namespace sluice::ops
