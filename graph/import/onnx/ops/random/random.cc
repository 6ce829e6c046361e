#include "graph/ops/random/random.h"

#include <bit>
#include <memory>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/math/elementwise.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// A seed of 0 would mean none, so a given one gets a high bit.
std::shared_ptr<ops::RandomState> Stream(LoweringContext& n) {
  if (!n.Has("seed")) return ops::RandomStream(0);
  return ops::RandomStream(uint64_t{1} << 32 |
                           std::bit_cast<uint32_t>(n.Float("seed")));
}

Value Uniform(Value shape, DType dtype) {
  LoweringContext& n = shape.node();
  return n.Add(ops::kRandomUniform({.dtype = dtype, .stream = Stream(n)}),
               {shape, n.Scalar(dtype, n.Float("low", 0)),
                n.Scalar(dtype, n.Float("high", 1))});
}

Value Normal(Value shape, DType dtype) {
  LoweringContext& n = shape.node();
  const Value standard =
      Unary(ops::kRandomNormal({.dtype = dtype, .stream = Stream(n)}), shape);
  return standard * n.Float("scale", 1) + n.Float("mean", 0);
}

template <Value (*kDraw)(Value, DType)>
absl::Status LowerRandom(NodeContext& n) {
  return n.Yield(kDraw(n.IntsLiteral(n.IntsOrNone("shape")),
                       n.Type("dtype", DType::kFloat32)));
}

template <Value (*kDraw)(Value, DType)>
absl::Status LowerRandomLike(NodeContext& n) {
  const Value x = n.input(0);
  return n.Yield(kDraw(ShapeOf(x), n.Type("dtype", x.dtype())));
}

absl::Status LowerBernoulli(NodeContext& n) {
  const Value p = n.input(0);
  return n.Yield(Cast(Binary(ops::kLess, Uniform(ShapeOf(p), p.dtype()), p),
                      n.Type("dtype", p.dtype())));
}

absl::Status LowerMultinomial(NodeContext& n) {
  return n.Yield(
      Binary(ops::kRandomCategorical({.dtype = n.Type("dtype", DType::kInt32),
                                      .stream = Stream(n)}),
             n.input(0), n.IntLiteral(n.Int("sample_size", 1))));
}

absl::Status LowerDropout(NodeContext& n) {
  if (n.has_input(2)) {
    const Tensor* training = n.input(2).constant();
    if (!training || training->size() != 1 || IntAt(*training, 0) != 0) {
      return Unsupported("training_mode, unless it is a constant false");
    }
  }
  if (n.opset() < 7 && !n.Bool("is_test", true)) {
    return Unsupported("training mode: is_test is 0");
  }
  // Only training drops anything.
  n.Ignore({"ratio", "seed"});
  n.IgnoreInput(1);
  const Value x = n.input(0);
  if (!n.wants(1)) return n.Yield(x);
  const DType mask = n.opset() < 10 ? x.dtype() : DType::kBool;
  // Before opset 12 said that it is all ones, ONNX Runtime leaves it zero.
  return n.Yield({x, Fill(ShapeOf(x), n.Scalar(mask, n.opset() >= 12))});
}

}  // namespace

void AddRandomLowerings(OpTable& table) {
  table.Add("Bernoulli", LowerBernoulli);
  table.Add("Dropout", LowerDropout);
  table.Add("Multinomial", LowerMultinomial);
  table.Add("RandomNormal", LowerRandom<Normal>);
  table.Add("RandomNormalLike", LowerRandomLike<Normal>);
  table.Add("RandomUniform", LowerRandom<Uniform>);
  table.Add("RandomUniformLike", LowerRandomLike<Uniform>);
}

}  // namespace sluice::onnx
