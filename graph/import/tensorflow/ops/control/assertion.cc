// The ops that fail a run.

#include "graph/ops/control/assertion.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerCheckNumerics(NodeContext& n) {
  n.Add(ops::kAssert(
            {.message = n.String("message") + ": the tensor has NaN or Inf"}),
        {Unary(ops::kIsFinite, n.input(0))});
  return n.Yield(n.input(0));
}

}  // namespace

void AddAssertionLowerings(LoweringTable& table) {
  table.Add("Assert", Ignoring("summarize", Direct(ops::kAssert)));
  table.Add("CheckNumerics", LowerCheckNumerics);
  table.Add("CheckNumericsV2", LowerCheckNumerics);
}

}  // namespace sluice::tensorflow
