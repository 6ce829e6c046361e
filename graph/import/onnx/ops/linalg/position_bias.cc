// ONNX Runtime's RelativePositionBias: what T5 adds to its attention scores for
// how far a key lies from a query (arXiv:1910.10683).

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

// Half of the buckets hold one distance each. The others grow geometrically up
// to `farthest`, and the last takes all the rest. It is in float32, as in the
// subgraph that the op replaces, so that borders fall on the same side.
Value BucketOf(Value distance, Value buckets, int64_t farthest) {
  const auto real = [](Value x) { return Cast(x, DType::kFloat32); };
  const Value exact = buckets / 2;
  const auto logarithm = [&](Value x) {
    return Unary(ops::kLog, real(x) / real(exact));
  };
  const Value share = logarithm(Binary(ops::kMaximum, distance, exact)) /
                      logarithm(distance.node().IntLiteral(farthest));
  const Value far = exact + Cast(share * real(buckets - exact), DType::kInt64);
  return Select(Binary(ops::kLess, distance, exact), distance,
                Binary(ops::kMinimum, far, buckets - 1));
}

absl::Status LowerRelativePositionBias(NodeContext& n) {
  // Its shape says [buckets, heads], but the elements are stored by head.
  const Value stored = n.input(0);
  RETURN_IF_ERROR(ExpectRank(stored.info(), 2, "bias_table"));
  const Value buckets = DimAt(stored, 0);
  const Value table = Reshape(stored, Concat({DimAt(stored, 1), buckets}));
  const int64_t farthest = n.Int("max_distance");
  if (farthest < 1) return Invalid("max_distance must be positive");

  const auto positions = [&](int i) {
    return Iota(Cast(n.input(i), DType::kInt64));
  };
  const Value age = ExpandDims(positions(1), {1}) - positions(2);
  const Value chosen =
      n.Bool("is_bidirectional", false)
          ? BucketOf(Unary(ops::kAbs, age), buckets / 2, farthest) +
                Select(Binary(ops::kLess, age, age.Like(0)), buckets / 2,
                       age.Like(0))
          : BucketOf(Unary(ops::kRelu, age), buckets, farthest);
  return n.Yield(ExpandDims(Gather(table, chosen, 1), {0}));
}

}  // namespace

void AddPositionBiasLowerings(OpTable& table) {
  table.Add("com.microsoft.RelativePositionBias", LowerRelativePositionBias);
}

}  // namespace sluice::onnx
