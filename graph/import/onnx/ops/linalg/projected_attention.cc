// ONNX Runtime's Attention: self-attention that includes the projections.

#include "graph/import/onnx/ops/linalg/projected_attention.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/heads.h"
#include "graph/import/onnx/ops/linalg/key_mask.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"

namespace sluice::onnx {
namespace {

absl::Status LowerProjectedAttention(NodeContext& n) {
  enum { kX, kWeights, kOffsets, kMask, kPast, kBias, kPastLength };
  // These belong to the forms that are refused below.
  n.Ignore({"rotary_embedding_dim"});
  n.IgnoreInput(kPastLength);
  return YieldSelfAttention(
      Binary(ops::kMatMul, n.input(kX), n.input(kWeights)),
      {.offsets = kOffsets, .mask = kMask, .past = kPast, .bias = kBias});
}

}  // namespace

absl::Status YieldSelfAttention(Value product, const SelfAttentionInputs& at) {
  LoweringContext& n = product.node();
  // ONNX Runtime has these only for GPUs.
  if (n.Bool("do_rotary", false)) n.Note(Unsupported("do_rotary"));
  if (n.Bool("past_present_share_buffer", false) && n.has_input(at.past)) {
    n.Note(Unsupported("past_present_share_buffer"));
  }
  Outputs inputs = {n.has_input(at.offsets) ? product + n.input(at.offsets)
                                            : product};
  if (const auto sizes = n.IntsOrNone("qkv_hidden_sizes"); !sizes.empty()) {
    inputs.push_back(n.IntsLiteral(sizes));
  }
  const Value parts = n.Add(ops::kSplit({.axis = 2, .num_outputs = 3}), inputs);
  const auto part = [&](int i) {
    return SplitHeads(parts.WithPort(i), HeadCount(n, "num_heads"));
  };
  Attention attention(part(0), part(1), part(2));
  if (n.has_input(at.past)) {
    attention.Prepend(Pick(n.input(at.past), 0), Pick(n.input(at.past), 1));
  }
  MaskKeys(attention, at.mask);
  if (at.bias && n.has_input(*at.bias)) attention.AddBias(n.input(*at.bias));
  return n.Yield(
      {JoinHeads(attention.Finish({.scale = NonZeroScale(n)}).output),
       n.Add(ops::kStack({.axis = 0}),
             {attention.keys(), attention.values()})});
}

void AddProjectedAttentionLowerings(OpTable& table) {
  table.Add("com.microsoft.Attention", LowerProjectedAttention);
}

}  // namespace sluice::onnx
