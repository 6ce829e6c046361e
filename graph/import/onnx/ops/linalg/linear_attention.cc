#include "graph/ops/linalg/linear_attention.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/dtype_sets.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

enum Input { kQuery, kKey, kValue, kPast, kDecay, kBeta };

absl::StatusOr<ops::LinearAttentionAttrs> HeadsOf(NodeContext& n) {
  const int64_t queries = n.Int("q_num_heads");
  const int64_t keys = n.Int("kv_num_heads");
  const int64_t values = n.Int("v_num_heads", 0);
  if (queries < 1 || keys < 1 || values < 0 ||
      (values == 0 ? queries % keys != 0 : queries != keys)) {
    return Invalid("q_num_heads ", queries, ", kv_num_heads ", keys,
                   " and v_num_heads ", values, " do not go together");
  }
  return ops::LinearAttentionAttrs{.query_heads = queries,
                                   .key_heads = keys,
                                   .value_heads = values == 0 ? keys : values};
}

absl::Status LowerLinearAttention(NodeContext& n) {
  enum { kGatedDelta, kGated, kDelta, kLinear };
  n.Ignore({"chunk_size"});  // a hint for kernels that work in chunks
  ASSIGN_OR_RETURN(ops::LinearAttentionAttrs attrs, HeadsOf(n));
  const int rule =
      n.Choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool gated = rule == kGatedDelta || rule == kGated;
  attrs.delta = rule == kGatedDelta || rule == kDelta;
  attrs.traces = n.wants(2);
  if (gated != n.has_input(kDecay) || attrs.delta != n.has_input(kBeta)) {
    return Invalid("its update_rule takes ", gated ? "a" : "no", " decay and ",
                   attrs.delta ? "a" : "no", " beta");
  }
  const DType dtype = n.input(kQuery).dtype();
  if (dtype == DType::kFloat64) return Unsupported("type float64");
  RETURN_IF_ERROR(ops::ExpectOneOf(dtype, ops::kFloats));

  const auto input = [&](Input i) { return Cast(n.input(i), DType::kFloat32); };
  const Value query = input(kQuery);
  const Value heads = n.IntsLiteral({attrs.value_heads});
  const Value depth = DimAt(query, 2) / n.IntLiteral(attrs.query_heads);
  const Value ones = Fill(Concat({ShapeOf(query, 0, 2), heads}), query.Like(1));
  const Value state = n.has_input(kPast)
                          ? input(kPast)
                          : Fill(Concat({DimAt(query, 0), heads, depth,
                                         DimAt(n.input(kValue), 2) / heads}),
                                 query.Like(0));
  const Value y = n.Add(ops::kLinearAttention(attrs),
                        {query, input(kKey), input(kValue),
                         gated ? Unary(ops::kExp, input(kDecay)) : ones,
                         attrs.delta ? input(kBeta) : ones, state});
  const float given = n.Float("scale", 0);
  const Value scale =
      given != 0 ? query.Like(given)
                 : Unary(ops::kRsqrt, Cast(AsScalar(depth), DType::kFloat32));
  const DType kept = n.has_input(kPast) ? n.input(kPast).dtype() : dtype;
  return n.Yield({Cast(y * scale, dtype), Cast(y.WithPort(1), kept),
                  Cast(y.WithPort(2), kept)});
}

}  // namespace

void AddLinearAttentionLowerings(OpTable& table) {
  table.Add("LinearAttention", LowerLinearAttention);
}

}  // namespace sluice::onnx
