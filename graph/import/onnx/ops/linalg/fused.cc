// The fused ops that ONNX Runtime's optimisers write into models. They are
// taken apart here, and Sluice's own passes fuse what suits its kernels.

#include <string>

#include "graph/import/onnx/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/layers.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::onnx {
namespace {

// Applies the node's activation, whose parameters are `alpha` and `beta`.
Value Activate(Value x, float alpha, float beta) {
  NodeContext& n = x.node();
  const std::string name = n.String("activation", "");
  if (name.empty()) return x;
  if (name == "Relu") return Unary(ops::kRelu, x);
  if (name == "Tanh") return Unary(ops::kTanh, x);
  if (name == "Sigmoid") return Unary(ops::kSigmoid, x);
  if (name == "HardSwish") return Unary(ops::kHardSwish, x);
  if (name == "LeakyRelu") return Unary(ops::kLeakyRelu, x, {{"alpha", alpha}});
  if (name == "HardSigmoid") {
    return Unary(ops::kHardSigmoid, x, {{"alpha", alpha}, {"beta", beta}});
  }
  if (name == "Clip")
    return n.Add(ops::kClip, {x, x.Like(alpha), x.Like(beta)});
  n.Note(Unsupported("activation '", name, "'"));
  return x;
}

absl::Status LowerFusedConv(NodeContext& n) {
  const int rank = ImageRank(n.input(0), n.input(1));
  Value y = Convolution(n, rank);
  if (n.has_input(3)) y = y + ToChannelsLast(n.input(3), rank);
  const absl::Span<const float> given = n.Floats("activation_params");
  y = Activate(y, given.empty() ? 0 : given[0],
               given.size() < 2 ? 0 : given[1]);
  return n.Yield(ToChannelsFirst(y, rank));
}

absl::Status LowerFusedGemm(NodeContext& n) {
  n.Ignore({"activation_gamma"});  // none of the activations has a third
  return n.Yield(Activate(Gemm(n), n.Float("activation_alpha", 0),
                          n.Float("activation_beta", 0)));
}

absl::Status LowerFusedMatMul(NodeContext& n) {
  if (n.Bool("transBatchA") || n.Bool("transBatchB")) {
    return Unsupported("transposed batches");
  }
  return n.Yield(ScaledProduct(n));
}

template <const Op& kOp>
absl::Status LowerBiased(NodeContext& n) {
  return n.Yield(
      Unary(kOp, n.has_input(1) ? n.input(0) + n.input(1) : n.input(0)));
}

absl::Status LowerQuickGelu(NodeContext& n) {
  const Value x = n.input(0);
  const float alpha = n.Float("alpha", 1.702F);
  return n.Yield(alpha == 1 ? Unary(ops::kSwish, x)
                            : x * Unary(ops::kSigmoid, x * alpha));
}

// With the scale that is input i, and unless `rms` the bias that follows it.
Value Normalize(Value x, int i, bool rms) {
  NodeContext& n = x.node();
  Outputs inputs = {x, n.input(i)};
  if (!rms && n.has_input(i + 1)) inputs.push_back(n.input(i + 1));
  return n.Add(ops::kLayerNorm, inputs,
               {{"epsilon", n.Float("epsilon", 1e-12F)}, {"rms", rms}});
}

template <bool kRms>
absl::Status LowerSkipNormalization(NodeContext& n) {
  constexpr int kBias = kRms ? 3 : 4;
  const Value x = n.has_input(kBias) ? n.input(0) + n.input(kBias) : n.input(0);
  const Value sum = x + n.input(1);
  return n.Yield({Normalize(sum, 2, kRms), Output(), Output(), sum});
}

absl::Status LowerEmbedLayerNormalization(NodeContext& n) {
  n.Ignore({"mask_index_type"});  // ONNX Runtime's CPU kernel has one type
  n.IgnoreInput(4);  // without segment ids, no row of the table is read
  const Value words = n.input(0);
  const Value positions = n.has_input(8) ? n.input(8) : Iota(Dim(words, 1));
  Value sum = Binary(ops::kGather, n.input(2), words) +
              Binary(ops::kGather, n.input(3), positions);
  if (n.has_input(1)) sum = sum + Binary(ops::kGather, n.input(4), n.input(1));
  Value lengths = Fill(Dim(words, 0), n.Scalar(DType::kInt32, 0));
  if (n.has_input(7)) {
    const Value counts = Binary(ops::kEqual, n.input(7), n.input(7).Like(1));
    lengths =
        Binary(ops::kReduceSum, Cast(counts, DType::kInt32), n.IntLiteral(1));
  }
  return n.Yield({Normalize(sum, 5, /*rms=*/false), lengths, sum});
}

}  // namespace

void AddFusedLowerings(OpTable& table) {
  table.Add("com.microsoft.BiasGelu", LowerBiased<ops::kGelu>);
  table.Add("com.microsoft.EmbedLayerNormalization",
            LowerEmbedLayerNormalization);
  table.Add("com.microsoft.FastGelu", LowerBiased<ops::kGeluTanh>);
  table.Add("com.microsoft.FusedConv", LowerFusedConv);
  table.Add("com.microsoft.FusedGemm", LowerFusedGemm);
  table.Add("com.microsoft.FusedMatMul", LowerFusedMatMul);
  table.Add("com.microsoft.Gelu", LowerAs<ops::kGelu>);
  table.Add("com.microsoft.QuickGelu", LowerQuickGelu);
  table.Add("com.microsoft.SkipLayerNormalization",
            LowerSkipNormalization<false>);
  table.Add("com.microsoft.SkipSimplifiedLayerNormalization",
            LowerSkipNormalization<true>);
}

}  // namespace sluice::onnx
