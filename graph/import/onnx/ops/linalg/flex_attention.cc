// Attention whose scores and weights pass through subgraphs of the model's own.

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"

namespace sluice::onnx {
namespace {

// x after the subgraph `name`, if the node has it.
absl::StatusOr<Value> Modified(NodeContext& n, const char* name, Value x) {
  if (!n.Has(name)) return x;
  ASSIGN_OR_RETURN(const Subgraph graph, n.GetGraph(name));
  ASSIGN_OR_RETURN(const Outputs results, n.Inline(graph, {x}));
  if (results.size() != 1) {
    return Invalid(name, " returns ", results.size(), " values, not 1");
  }
  return n.Wrap(results.front());
}

// The product of [batch, heads, rows, depth] and a `b` of fewer heads. The
// heads that share one of these are taken as more rows, so nothing is repeated.
Value TimesSharedHeads(Value a, Value b, bool transpose_b) {
  const Value sharers = DimAt(a, 1) / DimAt(b, 1);
  const Value covered = Concat({DimAt(b, 0), DimAt(b, 1) * sharers});
  a = Checked(a, Binary(ops::kEqual, ShapeOf(a, 0, 2), covered),
              "the batches and heads of K and V must agree with those of Q",
              ShapeOf(b));
  const Value rows = sharers * DimAt(a, 2);
  const Value product = Binary(
      ops::kMatMul({.transpose_b = transpose_b}),
      Reshape(a, Concat({DimAt(a, 0), DimAt(b, 1), rows, DimAt(a, 3)})), b);
  return Reshape(product, Concat({ShapeOf(a, 0, 3), DimAt(product, 3)}));
}

absl::Status LowerFlexAttention(NodeContext& n) {
  const Value queries = n.input(0);
  const Value keys = n.input(1);
  const Value values = n.input(2);
  RETURN_IF_ERROR(ExpectRank(queries.info(), 4, "Q"));
  RETURN_IF_ERROR(ExpectRank(keys.info(), 4, "K"));
  RETURN_IF_ERROR(ExpectRank(values.info(), 4, "V"));
  const DType dtype = queries.dtype();
  const DType precision = n.Type(
      "softmax_precision", dtype == DType::kFloat64 ? dtype : DType::kFloat32);
  const Value scale =
      n.Has("scale")
          ? queries.Like(n.Float("scale"))
          : Unary(ops::kRsqrt, Cast(AsScalar(DimAt(queries, 3)), dtype));
  const Value products = TimesSharedHeads(queries, keys, /*transpose_b=*/true);
  ASSIGN_OR_RETURN(const Value scores,
                   Modified(n, "score_mod", Cast(products * scale, precision)));
  ASSIGN_OR_RETURN(const Value weights,
                   Modified(n, "prob_mod", Unary(ops::kSoftmax, scores)));
  return n.Yield(
      TimesSharedHeads(Cast(weights, dtype), values, /*transpose_b=*/false));
}

}  // namespace

void AddFlexAttentionLowerings(OpTable& table) {
  table.Add("ai.onnx.preview.FlexAttention", LowerFlexAttention);
}

}  // namespace sluice::onnx
