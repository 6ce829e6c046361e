// A statically quantised model spells each op out in floats, between Dequantize
// and Quantize. This has the op read the bytes instead. A product becomes
//
//   Cast(IntegerProduct(x, weights)) * (x_scale * weight_scales)
//
// as the ops that are quantised by name do, and FuseEpilogues absorbs the rest.

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/ops/array/array.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/conv/pool.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/quantized/integer_products.h"
#include "graph/passes/rewrites/dequantized.h"
#include "graph/passes/rewrites/transposition.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// More products of bytes than this could overflow an int32.
constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);

// With such a scale no sum of bytes overflows or underflows as a float.
bool IsModerate(float scale) { return scale > 1e-15F && scale < 1e12F; }

// Bytes, and the constants that give them their meaning.
struct Quantized {
  Output bytes;
  Output scale;
  Output zero;
};

class Integers {
 public:
  explicit Integers(Rewriter& r) : r_(r) {}

  void Visit(NodeId id) {
    const Node* node = r_.Match({id, 0});
    if (node == nullptr) return;
    Output result;
    if (node->op == &ops::kConv) result = Convolve(id, *node);
    if (node->op == &ops::kMatMul) result = Multiply(id, *node);
    if (node->op == &ops::kAveragePool) result = Average(id, *node);
    if (node->op == &ops::kReduceMean) result = AverageImage(id, *node);
    if (node->op == &ops::kTranspose || ops::IsReshape(*node->op))
      result = MoveBytes(id, *node);
    if (node->op == &ops::kQuantize) Requantize(id, *node);
    if (result.valid()) r_.Replace({id, 0}, result);
  }

 private:
  // The operands of a Quantize or a Dequantize.
  std::optional<Quantized> OperandsOf(const Node* node) const {
    if (node == nullptr) return std::nullopt;
    const Tensor* scale = r_.value(node->inputs[1]);
    if (scale == nullptr || r_.value(node->inputs[2]) == nullptr ||
        node->outputs[0].dtype == DType::kUnknown ||
        !IsModerate(static_cast<float>(DoubleAt(*scale, 0)))) {
      return std::nullopt;
    }
    return Quantized{node->inputs[0], node->inputs[1], node->inputs[2]};
  }

  std::optional<Quantized> Behind(Output floats) const {
    return OperandsOf(r_.Match(floats, ops::kDequantize));
  }

  // The same for a constant, which may have a scale for each index of `axis`.
  std::optional<Quantized> BehindWeight(Output floats, int axis, NodeId like) {
    const WeightSource source = WeightSource::Of(r_.info(floats));
    const auto weight = DequantizedWeight::Of(source);
    if (!weight ||
        !weight->VariesOnlyAlong(source.transposed ? 1 - axis : axis)) {
      return std::nullopt;
    }
    const absl::StatusOr<Tensor> scales = ElementsOf(weight->scales);
    if (!scales.ok() ||
        !std::ranges::all_of(scales->values<float>(), IsModerate)) {
      return std::nullopt;
    }
    const Output codes = r_.Literal(weight->codes);
    return Quantized{
        source.transposed ? WithLastTwoSwapped(r_, codes, like) : codes,
        r_.Literal(weight->scales), r_.Literal(weight->zeros)};
  }

  Output Product(Operation operation, const Quantized& a, const Quantized& b,
                 NodeId like) {
    const Output sums =
        r_.Add(std::move(operation), {a.bytes, b.bytes, a.zero, b.zero}, like);
    const Output floats =
        r_.Add(ops::kCast({.dtype = DType::kFloat32}), {sums}, like);
    return r_.Add(ops::kMul,
                  {floats, r_.Add(ops::kMul, {a.scale, b.scale}, like)}, like);
  }

  Output Convolve(NodeId id, const Node& conv) {
    const auto& attrs = conv.attrs.As<ops::ConvAttrs>();
    const auto image = Behind(conv.inputs[0]);
    const TensorInfo& floats = r_.info(conv.inputs[1]);
    const int64_t channels = conv.outputs[0].dim(-1);
    if (!image || !attrs.epilogue.empty() || channels < 1 ||
        attrs.filter_layout == ops::FilterLayout::kDepthwise ||
        floats.size() / channels > kMostTerms) {
      return {};
    }
    const bool first = attrs.filter_layout == ops::FilterLayout::kOutInSpatial;
    const auto filter =
        BehindWeight(conv.inputs[1], first ? 0 : floats.rank() - 1, id);
    return filter ? Product(ops::kIntegerConv(attrs), *image, *filter, id)
                  : Output();
  }

  Output Multiply(NodeId id, const Node& product) {
    const auto& attrs = product.attrs.As<ops::MatMulAttrs>();
    auto a = Behind(product.inputs[0]);
    const TensorInfo& floats = r_.info(product.inputs[1]);
    const int columns = floats.rank() - (attrs.transpose_b ? 2 : 1);
    if (!a || !r_.info(a->bytes).ranked || floats.rank() < 2 ||
        !attrs.epilogue.empty() || !attrs.perm_a.empty() ||
        !attrs.perm_b.empty()) {
      return {};
    }
    const int64_t depth = floats.dim(attrs.transpose_b ? -1 : -2);
    if (depth < 1 || depth > kMostTerms) return {};
    auto b = floats.weight ? BehindWeight(product.inputs[1], columns, id)
                           : Behind(product.inputs[1]);
    if (!b || (floats.rank() > 2 && r_.info(b->scale).rank() > 0)) return {};
    if (attrs.transpose_a) a->bytes = WithLastTwoSwapped(r_, a->bytes, id);
    if (attrs.transpose_b) b->bytes = WithLastTwoSwapped(r_, b->bytes, id);
    return Product(ops::kIntegerMatMul, *a, *b, id);
  }

  // Dequantises afterwards, where the readers can see it.
  Output MoveBytes(NodeId id, const Node& move) {
    const Node* floats = r_.MatchPrivate(move.inputs[0], ops::kDequantize);
    if (floats == nullptr) return {};
    Edges inputs = move.inputs;
    inputs[0] = floats->inputs[0];
    return r_.Add(floats->operation(),
                  {r_.Add(move.operation(), inputs, id), floats->inputs[1],
                   floats->inputs[2]},
                  move.inputs[0].node);
  }

  Output Mean(ops::PoolAttrs attrs, const Quantized& image, NodeId like) {
    attrs.zero = static_cast<int32_t>(IntAt(*r_.value(image.zero), 0));
    const Output steps =
        r_.Add(ops::kAverageOfBytes(attrs), {image.bytes}, like);
    return r_.Add(ops::kMul, {steps, image.scale}, like);
  }

  Output Average(NodeId id, const Node& pool) {
    const auto image = Behind(pool.inputs[0]);
    return image ? Mean(pool.attrs.As<ops::PoolAttrs>(), *image, id) : Output();
  }

  // A mean over all the pixels of a channels-last image.
  Output AverageImage(NodeId id, const Node& mean) {
    const auto image = Behind(mean.inputs[0]);
    const TensorInfo& x = r_.info(mean.inputs[0]);
    if (!image || x.rank() != 4 || x.dim(1) < 1 || x.dim(2) < 1 ||
        x.dim(1) * x.dim(2) > ops::kMaxWindowValue || mean.inputs.size() < 2 ||
        !r_.value(mean.inputs[1]) ||
        IntsOf(*r_.value(mean.inputs[1])).value_or(Shape()) != Shape{1, 2} ||
        !mean.attrs.As<ops::ReduceAttrs>().keep_dims) {
      return {};
    }
    return Mean({.size = {x.dim(1), x.dim(2)}}, *image, id);
  }

  // The bytes that give `floats`, if they mean what those of `wanted` will.
  Output BytesLike(const Quantized& wanted, Output floats) const {
    const auto given = Behind(floats);
    const bool same =
        given && Identical(*r_.value(given->scale), *r_.value(wanted.scale)) &&
        Identical(*r_.value(given->zero), *r_.value(wanted.zero));
    return same ? given->bytes : Output();
  }

  // How many of its first inputs a node picks its elements from.
  static size_t CountPicked(const Node& node) {
    if (node.op == &ops::kConcat) return node.inputs.size();
    for (const Op* op : std::initializer_list<const Op*>{
             &ops::kMaxPool, &ops::kTranspose, &ops::kSlice, &ops::kGather,
             &ops::kDepthToSpace, &ops::kSpaceToDepth}) {
      if (node.op == op) return 1;
    }
    return ops::IsReshape(*node.op) ? 1 : 0;
  }

  void Requantize(NodeId id, const Node& quantize) {
    const auto wanted = OperandsOf(&quantize);
    if (!wanted) return;
    const Output floats = wanted->bytes;
    if (const Output same = BytesLike(*wanted, floats); same.valid()) {
      r_.Replace({id, 0}, same);
      return;
    }
    const Node* source = r_.MatchPrivate(floats, *r_.node(floats.node).op);
    if (source == nullptr) return;
    const size_t picked = CountPicked(*source);
    if (picked == 0) return Add(id, *wanted);
    Edges inputs = source->inputs;
    for (size_t i = 0; i < picked; ++i) {
      inputs[i] = BytesLike(*wanted, inputs[i]);
      if (!inputs[i].valid()) return;
    }
    if (r_.Replace({id, 0}, r_.Add(source->operation(), inputs, floats.node))) {
      r_.Erase(floats.node);
    }
  }

  void Add(NodeId id, const Quantized& wanted) {
    const Node* relu = r_.MatchPrivate(wanted.bytes, ops::kRelu);
    const Output floats = relu ? relu->inputs[0] : wanted.bytes;
    const Node* sum = r_.MatchPrivate(floats, ops::kAdd);
    const auto a = sum ? Behind(sum->inputs[0]) : std::nullopt;
    const auto b = sum ? Behind(sum->inputs[1]) : std::nullopt;
    if (!a || !b || !r_.info(a->bytes).ranked || !r_.info(b->bytes).ranked ||
        !Coincide(r_.info(a->bytes).dims, r_.info(b->bytes).dims)) {
      return;
    }
    const Output fused =
        r_.Add(ops::kQuantizedAdd({.rectifies = relu != nullptr}),
               {a->bytes, a->scale, a->zero, b->bytes, b->scale, b->zero,
                wanted.scale, wanted.zero},
               floats.node);
    if (r_.Replace({id, 0}, fused)) r_.Erase(floats.node);
  }

  Rewriter& r_;
};

}  // namespace

void ComputeInIntegers(Rewriter& r) {
  Integers integers(r);
  for (const NodeId id : r.order()) integers.Visit(id);
}

}  // namespace sluice
