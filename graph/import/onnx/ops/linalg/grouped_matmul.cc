#include "graph/ops/linalg/grouped_matmul.h"

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"

namespace sluice::onnx {
namespace {

absl::Status LowerGroupedMatMul(NodeContext& n) {
  const Value choices = n.input(2);
  const Value y =
      n.Add(ops::kGroupedMatMul({.transpose_weights = n.Bool("transB", false)}),
            {n.input(0), n.input(1), choices});
  if (!n.has_input(3)) return n.Yield(y);
  RETURN_IF_ERROR(ExpectRank(n.input(3).info(), 2, "the bias"));
  return n.Yield(y + Gather(n.input(3), choices));
}

}  // namespace

void AddGroupedMatMulLowerings(OpTable& table) {
  table.Add("GroupedMatMul", LowerGroupedMatMul);
}

}  // namespace sluice::onnx
