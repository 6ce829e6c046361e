// Moves the element-wise work after a product or a convolution into its
// epilogue (graph/ops/linalg/epilogue.h): batch norm, bias, a residual and an
// activation.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/linalg/epilogue.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/elementwise_chain.h"
#include "graph/ops/quantized/integer_products.h"
#include "graph/ops/quantized/narrow.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/passes/rewriter.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// A scalar is repeated for each channel, which is not worth it beyond this.
constexpr int64_t kMaxChannels = 1 << 20;
// Conv1D and Dense layers wrap their product in a reshape or two.
constexpr int kMaxViews = 3;

using Channels = std::vector<float>;

bool IsView(const Op* op) {
  return op == &ops::kReshape || op == &ops::kSqueeze ||
         op == &ops::kExpandDims;
}

// A product with a vector on the right has no columns: its last axis is rows.
bool EndsInChannels(const Rewriter& r, const Node& product) {
  return r.info(product.inputs[1]).rank() != 1;
}

bool IsIntegerProduct(const Op* op) {
  return op == &ops::kIntegerMatMul || op == &ops::kIntegerConv;
}

bool IsProduct(const Op* op) {
  return op == &ops::kMatMul || op == &ops::kConv ||
         op == &ops::kNarrowMatMul || IsIntegerProduct(op);
}

// Returns visit<the struct of a product's attrs>().
template <typename Visit>
auto WithAttrsOf(const Op* op, Visit visit) {
  if (op == &ops::kMatMul) return visit.template operator()<ops::MatMulAttrs>();
  if (op == &ops::kNarrowMatMul)
    return visit.template operator()<ops::NarrowMatMulAttrs>();
  if (op == &ops::kIntegerMatMul)
    return visit.template operator()<ops::IntegerMatMulAttrs>();
  return visit.template operator()<ops::ConvAttrs>();
}

ops::PlacedEpilogue EpilogueOf(const Node& product) {
  ops::PlacedEpilogue epilogue =
      WithAttrsOf(product.op, [&]<typename Struct>() {
        return product.attrs.As<Struct>().placed_epilogue();
      });
  if (IsIntegerProduct(product.op))
    epilogue.first_input = ops::kIntegerOperands;
  return epilogue;
}

Operation WithEpilogue(const Node& product,
                       const ops::EpilogueAttrs& epilogue) {
  return WithAttrsOf(product.op, [&]<typename Struct>() {
    Operation fused = product.operation();
    fused.attrs.Edit<Struct>().epilogue = epilogue;
    return fused;
  });
}

bool AllFinite(const Channels& values) {
  return std::ranges::all_of(values, [](float x) { return std::isfinite(x); });
}

// A product that only one element-wise node reads, as that node's operand
// `seen`. Absorb methods return false if the two cannot be fused.
class Fusion {
 public:
  static std::optional<Fusion> Find(Rewriter& r, Output seen) {
    Fusion fusion(r, seen);
    const int64_t channels = r.info(seen).dim(-1);
    if (r.info(seen).dtype != DType::kFloat32 || channels < 1 ||
        channels > kMaxChannels) {
      return std::nullopt;
    }
    for (Output at = seen; fusion.views_.size() <= kMaxViews;) {
      const Op* op = r.node(at.node).op;
      const bool product = IsProduct(op);
      if ((!product && !IsView(op)) || r.info(at).dim(-1) != channels ||
          r.MatchPrivate(at, *op) == nullptr) {
        break;
      }
      if (product) {
        if (!fusion.Start(at.node)) break;
        return fusion;
      }
      fusion.views_.push_back(at.node);
      at = r.node(at.node).inputs[0];
    }
    return std::nullopt;
  }

  // The values of a constant that varies along the last axis at most.
  std::optional<Channels> PerChannel(Output operand) const {
    const TensorInfo& type = r_.info(operand);
    const TensorInfo& seen = r_.info(seen_);
    const int64_t channels = seen.dim(-1);
    if (type.dtype != DType::kFloat32 || type.rank() > seen.rank() ||
        (type.size() != 1 &&
         (type.size() != channels || type.dim(-1) != channels))) {
      return std::nullopt;
    }
    const std::optional<Tensor> value = r_.Elements(operand);
    if (!value) return std::nullopt;
    const float* first = value->data<float>();
    if (value->size() == 1) return Channels(channels, *first);
    return Channels(first, first + channels);
  }

  // A constant of one element, not NaN, that leaves the shape alone.
  std::optional<float> Bound(Output operand) const {
    const std::optional<Channels> values = PerChannel(operand);
    if (!values || r_.info(operand).size() != 1 || std::isnan((*values)[0])) {
      return std::nullopt;
    }
    return (*values)[0];
  }

  bool AbsorbScale(const Channels& factors) {
    const auto normal_or_zero = [](float a, float b) {
      // A product that underflows would turn an infinity into NaN.
      return std::isnormal(a * b) || a == 0 || b == 0
                 ? a * b
                 : std::numeric_limits<float>::quiet_NaN();
    };
    return IsLinear() && !residual_.valid() && AllFinite(factors) &&
           Combine(scale_, factors, normal_or_zero) &&
           (!bias_.valid() || Combine(bias_, factors, std::multiplies<>()));
  }

  bool AbsorbBias(const Channels& terms) {
    return IsLinear() && Combine(bias_, terms, std::plus<>());
  }

  bool AbsorbResidual(Output operand) {
    const TensorInfo& info = r_.info(operand);
    const TensorInfo& product = r_.info({product_, 0});
    if (!IsLinear() || residual_.valid() || info.dtype != DType::kFloat32 ||
        !Coincide(info.dims, r_.info(seen_).dims) ||
        info.rank() != r_.info(seen_).rank()) {
      return false;
    }
    residual_ = operand;
    if (!Coincide(info.dims, product.dims)) {
      if (!product.is_sized() || !r_.info(seen_).is_sized()) return false;
      residual_ = r_.Reshape(operand, product.dims, product_);
    }
    return true;
  }

  bool AbsorbActivation(Activation next) {
    if (activation_.kind == Activation::kClamp &&
        next.kind == Activation::kClamp) {
      next.alpha = std::max(activation_.alpha, next.alpha);
      next.beta = std::min(activation_.beta, next.beta);
    } else if (!IsLinear()) {
      return false;
    }
    activation_ = next;
    return next.kind != Activation::kClamp || next.alpha <= next.beta;
  }

  // The division by its scale joins the product's own scale and bias.
  bool AbsorbQuantize(const Node& quantize) {
    const Tensor* scale = r_.value(quantize.inputs[1]);
    const Tensor* zero = r_.value(quantize.inputs[2]);
    if (!IsIntegerProduct(r_.node(product_).op) || !scale || !zero ||
        quantize.outputs[0].dtype == DType::kUnknown || residual_.valid() ||
        activation_.kind > Activation::kClamp) {
      return false;
    }
    quantized_ = {zero->dtype(), static_cast<int32_t>(IntAt(*zero, 0))};
    const auto divisor = static_cast<float>(DoubleAt(*scale, 0));
    if (divisor == 1 && IsLinear()) return true;
    activation_.alpha /= divisor;
    activation_.beta /= divisor;
    const Channels divisors(r_.info(seen_).dim(-1), divisor);
    return divisor > 0 && std::isnormal(divisor) &&
           Combine(scale_, divisors, std::divides<>()) &&
           (!bias_.valid() || Combine(bias_, divisors, std::divides<>()));
  }

  // Puts the fused product and its views in the place of `reader`.
  bool Replace(NodeId reader) const {
    const Node& product = r_.node(product_);
    Edges inputs = product.inputs;
    inputs.resize(EpilogueOf(product).first_input);
    for (const Output operand : {scale_, bias_, residual_}) {
      if (operand.valid()) inputs.push_back(operand);
    }
    const ops::EpilogueAttrs epilogue = {.scale = scale_.valid(),
                                         .bias = bias_.valid(),
                                         .residual = residual_.valid(),
                                         .activation = activation_,
                                         .quantized = quantized_};
    Output result = r_.Add(WithEpilogue(product, epilogue), inputs, product_);
    for (auto id = views_.rbegin(); id != views_.rend(); ++id) {
      const Node& view = r_.node(*id);
      inputs = view.inputs;
      inputs[0] = result;
      result = r_.Add(view.operation(), inputs, *id);
    }
    if (!r_.Replace({reader, 0}, result)) return false;
    for (const NodeId view : views_) r_.Erase(view);
    return true;
  }

 private:
  Fusion(Rewriter& r, Output seen) : r_(r), seen_(seen) {}

  bool Start(NodeId id) {
    const Node& product = r_.node(id);
    if (!EndsInChannels(r_, product)) return false;
    const auto epilogue = EpilogueOf(product);
    if (epilogue.scale) scale_ = product.inputs[epilogue.scale_input()];
    if (epilogue.bias) bias_ = product.inputs[epilogue.bias_input()];
    if (epilogue.residual) {
      residual_ = product.inputs[epilogue.residual_input()];
    }
    activation_ = epilogue.activation;
    product_ = id;
    return true;
  }

  bool IsLinear() const { return activation_.kind == Activation::kNone; }

  // Makes `operand` combine(operand, values), or `values` if there is none.
  // Only finite constants may be regrouped.
  template <typename Function>
  bool Combine(Output& operand, Channels values, Function combine) {
    if (operand.valid()) {
      const std::optional<Channels> old = PerChannel(operand);
      if (!old) return false;
      std::ranges::transform(*old, values, values.begin(), combine);
      if (!AllFinite(values)) return false;
    }
    operand = r_.Literal(Tensor::Vector<float>(values));
    return true;
  }

  Rewriter& r_;
  Output seen_;
  NodeId product_ = kNoNode;
  std::vector<NodeId> views_;  // From the reader back to the product.
  Output scale_;
  Output bias_;
  Output residual_;
  Activation activation_;
  std::optional<ops::EpilogueAttrs::Quantized> quantized_;
};

std::optional<Activation> UnaryActivation(const Node& node) {
  const auto parameters = ops::ActivationParameters(*node.op, node.attrs);
  const auto alpha = static_cast<float>(parameters[0]);
  const auto beta = static_cast<float>(parameters[1]);
  const std::pair<const Op*, Activation> activations[] = {
      {&ops::kRelu, {Activation::kClamp, 0, kInfinity}},
      {&ops::kRelu6, {Activation::kClamp, 0, 6}},
      {&ops::kLeakyRelu, {Activation::kLeakyRelu, alpha}},
      {&ops::kSigmoid, {Activation::kSigmoid}},
      {&ops::kTanh, {Activation::kTanh}},
      {&ops::kSwish, {Activation::kSwish}},
      {&ops::kHardSigmoid, {Activation::kHardSigmoid, alpha, beta}},
      {&ops::kHardSwish, {Activation::kHardSwish}},
      {&ops::kGelu, {Activation::kGelu}},
      {&ops::kGeluTanh, {Activation::kGeluTanh}}};
  for (const auto& [op, activation] : activations) {
    if (node.op == op) return activation;
  }
  return std::nullopt;
}

// `node` has two inputs, of which number `side` is the product.
bool AbsorbBinary(Fusion& fusion, const Node& node, int side) {
  const Output other = node.inputs[1 - side];
  if (node.op == &ops::kMaximum || node.op == &ops::kMinimum) {
    const std::optional<float> bound = fusion.Bound(other);
    // Between 0 and -0, the first operand wins.
    if (!bound || (side == 1 && *bound == 0)) return false;
    return fusion.AbsorbActivation(
        node.op == &ops::kMaximum
            ? Activation{Activation::kClamp, *bound, kInfinity}
            : Activation{Activation::kClamp, -kInfinity, *bound});
  }
  std::optional<Channels> values = fusion.PerChannel(other);
  if (node.op == &ops::kAdd) {
    return values ? fusion.AbsorbBias(*values) : fusion.AbsorbResidual(other);
  }
  if (!values) return false;
  if (node.op == &ops::kMul) return fusion.AbsorbScale(*values);
  if (node.op == &ops::kSub && side == 0) {
    for (float& value : *values) value = -value;
    return fusion.AbsorbBias(*values);
  }
  if (node.op == &ops::kDiv && side == 0) {
    for (float& value : *values) value = 1 / value;
    return fusion.AbsorbScale(*values);
  }
  return false;
}

bool Absorb(Fusion& fusion, const Node& node, int side) {
  if (node.inputs.size() == 1) {
    const std::optional<Activation> activation = UnaryActivation(node);
    return activation && fusion.AbsorbActivation(*activation);
  }
  if (node.inputs.size() == 2) return AbsorbBinary(fusion, node, side);
  if (node.op == &ops::kQuantize)
    return side == 0 && fusion.AbsorbQuantize(node);
  if (node.op != &ops::kClip || side != 0) return false;
  const std::optional<float> low = fusion.Bound(node.inputs[1]);
  const std::optional<float> high = fusion.Bound(node.inputs[2]);
  return low && high &&
         fusion.AbsorbActivation({Activation::kClamp, *low, *high});
}

// An integer product that only one node reads, and that has no epilogue.
const Node* MatchSums(const Rewriter& r, Output sums) {
  const Op* op = r.node(sums.node).op;
  const Node* product =
      IsIntegerProduct(op) ? r.MatchPrivate(sums, *op) : nullptr;
  const bool plain = product &&
                     product->inputs.size() >= ops::kIntegerOperands - 1 &&
                     product->outputs[0].dtype == DType::kInt32;
  return plain && EndsInChannels(r, *product) ? product : nullptr;
}

// The int32 bias of the ops that are quantised by name.
bool AbsorbOffsets(Rewriter& r, NodeId id, const Node& add, int side) {
  const Node* product = MatchSums(r, add.inputs[side]);
  const TensorInfo& offsets = r.info(add.inputs[1 - side]);
  if (product == nullptr || product->inputs.size() == ops::kIntegerOperands ||
      offsets.dtype != DType::kInt32 || offsets.rank() != 1 ||
      offsets.size() < 1 || offsets.size() != product->outputs[0].dim(-1)) {
    return false;
  }
  Edges inputs = product->inputs;
  inputs.push_back(add.inputs[1 - side]);
  return r.Replace({id, 0},
                   r.Add(product->operation(), inputs, add.inputs[side].node));
}

// Integer sums become floats by Cast(sums) * scale, where the scale may be
// computed in each run. `side` is the Cast's place in `mul`.
bool AbsorbDequantization(Rewriter& r, NodeId id, const Node& mul, int side) {
  const Node* cast = r.MatchPrivate(mul.inputs[side], ops::kCast);
  const Node* product = cast ? MatchSums(r, cast->inputs[0]) : nullptr;
  if (product == nullptr) return false;
  const TensorInfo& result = mul.outputs[0];
  const int64_t channels = product->outputs[0].dim(-1);
  Output scale = mul.inputs[1 - side];
  const TensorInfo& given = r.info(scale);
  if (result.dtype != DType::kFloat32 || channels < 1 || !result.ranked ||
      given.rank() > 1 || (given.size() != 1 && given.size() != channels)) {
    return false;
  }
  if (given.dims != Dims{channels}) {
    const Output shape = r.Literal(Tensor::Vector<int64_t>({channels}));
    scale = r.Add(ops::kBroadcastTo, {scale, shape}, id);
  }
  Edges inputs = product->inputs;
  if (inputs.size() < ops::kIntegerOperands)
    inputs.push_back(r.Literal(Tensor::Scalar(0)));
  inputs.push_back(scale);
  const Output fused = r.Add(WithEpilogue(*product, {.scale = true}), inputs,
                             cast->inputs[0].node);
  if (!r.Replace({id, 0}, fused)) return false;
  r.Erase(mul.inputs[side].node);
  return true;
}

}  // namespace

void FuseEpilogues(Rewriter& r) {
  for (const NodeId id : r.order()) {
    const Node* node = r.Match({id, 0});
    if (node == nullptr) continue;
    for (int side = 0; side < std::min<size_t>(node->inputs.size(), 2);
         ++side) {
      if ((node->op == &ops::kAdd && AbsorbOffsets(r, id, *node, side)) ||
          (node->op == &ops::kMul &&
           AbsorbDequantization(r, id, *node, side))) {
        break;
      }
      std::optional<Fusion> fusion = Fusion::Find(r, node->inputs[side]);
      if (fusion && Absorb(*fusion, *node, side) && fusion->Replace(id)) {
        break;
      }
    }
  }
}

}  // namespace sluice
